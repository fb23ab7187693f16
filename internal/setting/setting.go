// Package setting reads and writes settings as text. Config files and the feed both use it, so they have
// the same keys and the same values.
package setting

import (
	"encoding"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// These are seawall.On, Off and Zero. That package imports this one.
const on, off, zero = 1, -1, -2

// A Kind is the type of a setting's value.
type Kind int

// The kinds. All but Name, Choice and Func can also be "off".
const (
	Name     Kind = iota // any text
	Choice               // one of a few words, such as a policy
	Switch               // on or off
	Count                // a whole number
	Number               // a number that may have a fraction
	Duration             // a number with a unit of time
	Func                 // only code can set it
)

// A Field is one setting in the struct T.
type Field[T any] struct {
	Key   string
	Kind  Kind
	index int
}

// Fields lists the exported fields of T, in order. So a field that is added to seawall.Config is in
// files and in the feed with no further code.
func Fields[T any]() (fields []Field[T]) {
	for field := range reflect.TypeFor[T]().Fields() {
		if field.IsExported() {
			fields = append(fields, Field[T]{Key(field.Name), kindOf(field.Type), field.Index[0]})
		}
	}
	return fields
}

// Pairs yields the key and text of each setting that a layer sets, functions included.
func Pairs[T any](layer T) iter.Seq2[string, string] {
	return func(yield func(key, text string) bool) {
		for _, f := range Fields[T]() {
			if !f.IsZero(&layer) && !yield(f.Key, f.Text(&layer)) {
				return
			}
		}
	}
}

// Key is a field's name in snake case.
func Key(name string) string {
	var key []rune
	for i, c := range name {
		if i > 0 && unicode.IsUpper(c) {
			key = append(key, '_')
		}
		key = append(key, unicode.ToLower(c))
	}
	return string(key)
}

func kindOf(t reflect.Type) Kind {
	switch reflect.New(t).Interface().(type) {
	case *string:
		return Name
	case encoding.TextUnmarshaler:
		return Choice
	case *int:
		return Count
	case *float64:
		return Number
	case *time.Duration:
		return Duration
	}
	switch {
	case t.Name() == "Switch":
		return Switch
	case t.Kind() == reflect.Func:
		return Func
	default:
		panic(fmt.Sprintf("setting: the type %v has no text form", t))
	}
}

func (f Field[T]) in(settings *T) reflect.Value {
	return reflect.ValueOf(settings).Elem().Field(f.index)
}

// IsZero reports whether the field has its zero value, which in a layer means that it inherits.
func (f Field[T]) IsZero(settings *T) bool { return f.in(settings).IsZero() }

// Text returns the value as Parse reads it. It is "" for a name, choice, switch or function that is not
// set, and "custom" for a function that is.
func (f Field[T]) Text(settings *T) string {
	v := f.in(settings)
	switch {
	case f.Kind == Name:
		return v.String()
	case v.IsZero() && !f.isAmount():
		return ""
	case f.Kind == Func:
		return "custom"
	case f.Kind == Choice:
		return v.Addr().Interface().(fmt.Stringer).String()
	case holds(v, off):
		return "off"
	case f.Kind == Switch:
		return "on"
	case holds(v, zero):
		v = reflect.Zero(v.Type())
	}
	switch f.Kind {
	case Number:
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	case Duration:
		return time.Duration(v.Int()).String()
	default:
		return strconv.FormatInt(v.Int(), 10)
	}
}

// Parse sets the field in resolved settings, where a zero is really zero. It leaves a function as it is,
// and leaves ranges to seawall.Config.Resolve.
func (f Field[T]) Parse(settings *T, text string) error {
	v, word := f.in(settings), strings.ToLower(strings.TrimSpace(text))
	switch {
	case f.Kind == Func:
		return nil
	case f.Kind == Name:
		v.SetString(text)
		return nil
	case f.Kind == Choice:
		return v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(word))
	case f.Kind == Switch:
		n, err := ParseSwitch[int](word)
		v.SetInt(int64(n))
		return err
	case word == "off":
		store(v, off)
		return nil
	}
	if strings.Contains(f.Key, "_percent") || f.Key == "inject_errors" {
		word = strings.TrimSpace(strings.TrimSuffix(word, "%"))
	}
	return parseAmount(v, f.Kind, word)
}

// ParseLayer is Parse for a layer of settings, where a zero would inherit. It stores seawall.Zero for
// that, and refuses a negative amount, which could be taken for Off or Zero.
func (f Field[T]) ParseLayer(layer *T, text string) error {
	switch err := f.Parse(layer, text); {
	case err != nil || !f.isAmount():
		return err
	case holds(f.in(layer), 0):
		store(f.in(layer), zero)
	case strings.HasPrefix(strings.TrimSpace(text), "-"):
		return fmt.Errorf("%.60q is negative (for none, write off)", text)
	}
	return nil
}

func (f Field[T]) isAmount() bool { return f.Kind == Count || f.Kind == Number || f.Kind == Duration }

func holds(v reflect.Value, n int64) bool {
	if v.CanFloat() {
		return v.Float() == float64(n)
	}
	return v.Int() == n
}

func store(v reflect.Value, n int64) {
	if v.CanFloat() {
		v.SetFloat(float64(n))
	} else {
		v.SetInt(n)
	}
}
