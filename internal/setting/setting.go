// Package setting reads and writes settings as text. Config files and the feed both use it, so they have
// the same keys and the same values.
package setting

import (
	"encoding"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
)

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

// Fields lists the exported fields of T, in order. So a field that is added to [seawall.Config] is in
// files and in the feed with no further code.
func Fields[T any]() (fields []Field[T]) {
	for field := range reflect.TypeFor[T]().Fields() {
		if field.IsExported() {
			fields = append(fields, Field[T]{Key(field.Name), kindOf(field.Type), field.Index[0]})
		}
	}
	return fields
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

// Key is a field's name in snake case.
func Key(name string) string { return strings.ToLower(wordStart.ReplaceAllString(name, "_$0")) }

func kindOf(t reflect.Type) Kind {
	switch reflect.New(t).Interface().(type) {
	case *string:
		return Name
	case encoding.TextUnmarshaler:
		return Choice
	case *seawall.Switch:
		return Switch
	case *int:
		return Count
	case *float64:
		return Number
	case *time.Duration:
		return Duration
	}
	if t.Kind() != reflect.Func {
		panic(fmt.Sprintf("setting: the type %v has no text form", t))
	}
	return Func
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
	case holds(v, seawall.Off):
		return "off"
	case f.Kind == Switch:
		return "on"
	case holds(v, seawall.Zero):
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
// and leaves ranges to [seawall.Config.Resolve].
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
		on, err := ParseSwitch(word)
		v.SetInt(int64(on))
		return err
	case word == "off":
		store(v, seawall.Off)
		return nil
	}
	if strings.Contains(f.Key, "_percent") {
		word = strings.TrimSpace(strings.TrimSuffix(word, "%"))
	}
	return parseAmount(v, f.Kind, word)
}

// ParseLayer is Parse for a layer of settings, where a zero would inherit. It stores [seawall.Zero] for
// that, and refuses a negative amount, which could be taken for Off or Zero.
func (f Field[T]) ParseLayer(layer *T, text string) error {
	switch err := f.Parse(layer, text); {
	case err != nil || !f.isAmount():
		return err
	case holds(f.in(layer), 0):
		store(f.in(layer), seawall.Zero)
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
