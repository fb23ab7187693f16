package fleet

import (
	"encoding/json"
	"strconv"
	"strings"
)

// A hystrixValue is a property or flag in any of the forms that Hystrix and Turbine give it: bare, in a
// string, or as a tally of the hosts with each value, which may itself be in a string.
type hystrixValue struct {
	present bool
	text    string // the value, or the commonest one
	summed  bool   // it was a bare number, which a merged feed may have added up
	tally   map[string]uint64
}

func (v *hystrixValue) UnmarshalJSON(data []byte) error {
	*v = hystrixValue{present: true, text: string(data), summed: len(data) > 0 && (data[0] == '-' || data[0] >= '0' && data[0] <= '9')}
	if strings.HasPrefix(v.text, `"`) {
		if err := json.Unmarshal(data, &v.text); err != nil {
			return err
		}
	}
	if !strings.HasPrefix(v.text, "{") {
		return nil
	}
	if err := json.Unmarshal([]byte(v.text), &v.tally); err != nil {
		return err
	}
	var highest uint64
	for text, n := range v.tally {
		if n > highest || n == highest && text < v.text {
			v.text, highest = text, n
		}
	}
	return nil
}

func (v hystrixValue) number(missing float64) float64 {
	if n, err := strconv.ParseFloat(v.text, 64); err == nil && n >= -maxNumber && n <= maxNumber {
		return n
	}
	return missing
}

// count is how many of the hosts have a flag's value. A number stands for the hosts where it is true.
func (v hystrixValue) count(value string, hosts uint64) uint64 {
	switch {
	case v.tally != nil:
		return min(v.tally[value], hosts)
	case v.summed && value == "true":
		return min(uint64(max(v.number(0), 0)), hosts)
	case v.text == value:
		return hosts
	default:
		return 0
	}
}
