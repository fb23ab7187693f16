package feed

import (
	"fmt"
	"reflect"

	"github.com/segmentio/encoding/json" // for speed: a fleet reads thousands of these a second

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/setting"
)

// Settings are a command's settings in force, written with the keys and values of a config file.
// A function, such as Trip, is written as "custom", and is not read back.
type Settings seawall.Config

var settingFields = setting.Fields[Settings]()

// MarshalJSON implements [json.Marshaler].
func (s Settings) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, 1024), '{')
	for _, field := range settingFields {
		text := field.Text(&s)
		if text == "" {
			continue
		}
		out = append(append(append(out, '"'), field.Key...), `":`...)
		switch {
		case field.Kind == setting.Name:
			quoted, _ := json.Marshal(text) // any string will do
			out = append(out, quoted...)
		case (field.Kind == setting.Count || field.Kind == setting.Number) && text != "off":
			out = append(out, text...)
		default:
			out = append(append(append(out, '"'), text...), '"')
		}
		out = append(out, ',')
	}
	out[len(out)-1] = '}'
	return out, nil
}

// settingTexts is a struct with a settingText for each setting. It decodes faster than a map.
var settingTexts = func() reflect.Type {
	var fields []reflect.StructField
	for _, field := range settingFields {
		fields = append(fields, reflect.StructField{
			Name: "X" + field.Key, Type: reflect.TypeFor[settingText](), Tag: reflect.StructTag(`json:"` + field.Key + `"`),
		})
	}
	return reflect.StructOf(fields)
}()

// A settingText is a JSON string's contents, or a JSON number's digits.
type settingText string

func (t *settingText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' { // null
		return json.Unmarshal(data, (*string)(t))
	}
	*t = settingText(data)
	return nil
}

// UnmarshalJSON implements [json.Unmarshaler]. A missing key gets its built-in default.
func (s *Settings) UnmarshalJSON(data []byte) error {
	texts := reflect.New(settingTexts)
	if err := json.Unmarshal(data, texts.Interface()); err != nil {
		return err
	}
	*s = Settings(seawall.Defaults())
	for i, field := range settingFields {
		if text := texts.Elem().Field(i).String(); text != "" {
			if err := field.Parse(s, text); err != nil {
				return fmt.Errorf("setting %s: %w", field.Key, err)
			}
		}
	}
	return nil
}
