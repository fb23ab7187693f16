package feed

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
)

// Settings are a command's settings in force, written with the keys and values of a config file.
// Trip and Classify are written as "custom", and are not read back.
type Settings seawall.Config

// settingKeys has the key of each field, by position.
var settingKeys = func() (keys []string) {
	word := regexp.MustCompile(`\B[A-Z]`)
	for field := range reflect.TypeFor[Settings]().Fields() {
		if field.IsExported() {
			keys = append(keys, strings.ToLower(word.ReplaceAllString(field.Name, "_$0")))
		}
	}
	return keys
}()

// MarshalJSON implements [json.Marshaler].
func (s Settings) MarshalJSON() ([]byte, error) {
	out, fields := append(make([]byte, 0, 768), '{'), reflect.ValueOf(&s).Elem()
	for i, key := range settingKeys {
		field := fields.Field(i)
		if field.IsZero() && (!field.CanInt() || key == "role") {
			continue
		}
		out = append(append(append(out, '"'), key...), `":`...)
		out = append(appendSetting(out, field), ',')
	}
	out[len(out)-1] = '}'
	return out, nil
}

func appendSetting(out []byte, field reflect.Value) []byte {
	if field.CanInt() && field.Int() == seawall.Off {
		return append(out, `"off"`...)
	}
	switch v := field.Addr().Interface().(type) {
	case *float64:
		return strconv.AppendFloat(out, *v, 'g', -1, 64)
	case *int:
		return strconv.AppendInt(out, int64(*v), 10)
	case *seawall.Switch:
		return append(out, `"on"`...)
	case *string:
		quoted, _ := json.Marshal(v) // any string will do
		return append(out, quoted...)
	case fmt.Stringer:
		return append(append(append(out, '"'), v.String()...), '"')
	default:
		return append(out, `"custom"`...)
	}
}

// looseSettings has the same keys as Settings, and takes any value for each. It decodes faster than a map.
var looseSettings = func() reflect.Type {
	var fields []reflect.StructField
	for _, key := range settingKeys {
		fields = append(fields, reflect.StructField{Name: "X" + key, Type: reflect.TypeFor[any](), Tag: reflect.StructTag(`json:"` + key + `"`)})
	}
	return reflect.StructOf(fields)
}()

// UnmarshalJSON implements [json.Unmarshaler]. A missing key gets its built-in default.
func (s *Settings) UnmarshalJSON(data []byte) error {
	values := reflect.New(looseSettings)
	if err := json.Unmarshal(data, values.Interface()); err != nil {
		return err
	}
	*s = Settings(seawall.Defaults())
	fields := reflect.ValueOf(s).Elem()
	for i, key := range settingKeys {
		if value := values.Elem().Field(i).Interface(); value != nil {
			if err := parseSetting(fields.Field(i), value); err != nil {
				return fmt.Errorf("setting %s: %w", key, err)
			}
		}
	}
	return nil
}

func parseSetting(field reflect.Value, value any) (err error) {
	text, _ := value.(string)
	if field.CanInt() && text == "off" {
		field.SetInt(seawall.Off)
		return nil
	}
	switch v := field.Addr().Interface().(type) {
	case *int:
		number, ok := value.(float64)
		if *v = int(number); !ok {
			err = fmt.Errorf("%.40q is not a number", text)
		}
	case *seawall.Switch:
		*v = seawall.On
	case *string:
		*v = text
	case *time.Duration:
		*v, err = time.ParseDuration(text)
	case encoding.TextUnmarshaler:
		err = v.UnmarshalText([]byte(text))
	}
	return err
}
