package config

import (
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

func parseBool(text string) (bool, error) {
	on, err := parseSwitch(text)
	return on == seawall.On, err
}
