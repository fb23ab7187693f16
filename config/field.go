package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/seawall-go/seawall"
)

// The keys of our YAML are the fields of these types in snake case, so the two cannot drift apart.
var (
	commandFields  = fieldsOf[seawall.Config]()
	bulkheadFields = fieldsOf[seawall.BulkheadConfig]()
)

type fields struct {
	keys  []string       // in the order of their declaration
	index map[string]int // by key
}

func fieldsOf[T any]() fields {
	f := fields{index: map[string]int{}}
	for field := range reflect.TypeFor[T]().Fields() {
		if field.IsExported() && field.Type.Kind() != reflect.Func && field.Type.Kind() != reflect.Float64 {
			key := snake(field.Name)
			f.keys, f.index[key] = append(f.keys, key), field.Index[0]
		}
	}
	return f
}

var wordBreak = regexp.MustCompile(`([a-z])([A-Z])`)

func snake(name string) string { return strings.ToLower(wordBreak.ReplaceAllString(name, "${1}_$2")) }

// of returns the field with that key in the struct that settings points to.
func (f fields) of(settings any, key string) reflect.Value {
	return reflect.ValueOf(settings).Elem().Field(f.index[key])
}

// setField parses text as our YAML spells a value. Ranges are left to the engine's own checks.
func setField(field reflect.Value, text string) (err error) {
	word := strings.ToLower(strings.TrimSpace(text))
	var n int64
	switch to := field.Addr().Interface().(type) {
	case *string:
		*to = text
		return checkText(text)
	case encoding.TextUnmarshaler:
		return to.UnmarshalText([]byte(word))
	case *seawall.Switch:
		*to, err = parseSwitch(word)
		return err
	case *time.Duration:
		n, err = parseAmount(word, parseDuration)
	default:
		n, err = parseAmount(word, parseCount)
	}
	field.SetInt(n)
	return err
}

// parseAmount keeps a number in a file from being taken for one of Config's special values.
func parseAmount(text string, parse func(string) (int64, error)) (int64, error) {
	if text == "off" {
		return seawall.Off, nil
	}
	n, err := parse(text)
	if err == nil && n < 0 {
		return 0, fmt.Errorf("%.60q is negative (for none, write off)", text)
	}
	return literal(n), err
}

// literal is how a Config says exactly n.
func literal(n int64) int64 {
	if n == 0 {
		return seawall.Zero
	}
	return n
}

func parseDuration(text string) (int64, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		return 0, fmt.Errorf("%.60q is not a duration with a unit, such as 250ms, 1.5s or 2m", text)
	}
	return int64(d), nil
}

func parseCount(text string) (int64, error) {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%.60q is too large", text)
	case err != nil:
		return 0, fmt.Errorf("%.60q is not a whole number", text)
	}
	return n, nil
}

func parseSwitch(text string) (seawall.Switch, error) {
	switch strings.ToLower(text) {
	case "on", "true", "yes":
		return seawall.On, nil
	case "off", "false", "no":
		return seawall.Off, nil
	default:
		return 0, fmt.Errorf("%.60q is not true, false, on or off", text)
	}
}

// checkText refuses text in which decoding had to replace bytes. That is harmless only in a comment.
func checkText(text string) error {
	if strings.ContainsRune(text, utf8.RuneError) {
		return fmt.Errorf("%.60q has bytes that are not UTF-8: save the file as UTF-8", text)
	}
	return nil
}

// checkName holds a name to the engine's rules, which are the same for commands, bulkheads and groups.
func checkName(name string) error {
	if name == "" {
		return errors.New("the name is empty")
	}
	_, err := seawall.Config{Group: name}.Resolve()
	if bad, ok := errors.AsType[*seawall.SettingError](err); ok {
		return errors.New("this " + bad.Problem)
	}
	return checkText(name)
}

// formatField spells a value as setField reads it.
func formatField(field reflect.Value) string {
	switch {
	case field.Kind() == reflect.String && field.String() == "":
		return "-"
	case field.Kind() == reflect.String:
		return field.String()
	case field.Int() == seawall.Off:
		return "off"
	case field.Int() == seawall.Zero:
		return fmt.Sprint(reflect.Zero(field.Type()))
	case field.Type() == reflect.TypeFor[seawall.Switch]():
		return "on"
	default:
		return fmt.Sprint(field)
	}
}
