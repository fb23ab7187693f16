package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/setting"
)

var (
	commandFields  = fieldsOf[seawall.Config]()
	bulkheadFields = fieldsOf[seawall.BulkheadConfig]()
)

// fields are the settings in T that a file can set.
type fields[T any] struct {
	keys  []string // in the order of their declaration
	byKey map[string]setting.Field[T]
}

func fieldsOf[T any]() fields[T] {
	f := fields[T]{byKey: map[string]setting.Field[T]{}}
	for _, field := range setting.Fields[T]() {
		if field.Kind != setting.Func {
			f.keys, f.byKey[field.Key] = append(f.keys, field.Key), field
		}
	}
	return f
}

func parseSwitch(text string) (seawall.Switch, error) {
	return setting.ParseSwitch[seawall.Switch](text)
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
