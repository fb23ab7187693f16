package setting

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

func parseAmount(v reflect.Value, kind Kind, text string) error {
	switch text {
	case "false", "no", "none", "never", "unlimited", "disabled":
		return fmt.Errorf("%q is not a value here (for none, write off)", text)
	}
	if kind == Number {
		n, err := parseNumber(text)
		v.SetFloat(n)
		return err
	}
	parse := parseWhole
	if kind == Duration {
		parse = parseDuration
	}
	n, err := parse(text)
	v.SetInt(n)
	return err
}

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf("%.60q is not a number, such as 100 or 0.5", text)
	}
	return n, nil
}

func parseDuration(text string) (int64, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		return 0, fmt.Errorf("%.60q is not a duration with a unit, such as 250ms, 1.5s or 2m", text)
	}
	return int64(d), nil
}

// parseWhole also takes 3.0 and 1e+06, which is how programs that have only floats write whole numbers.
// It does not take 1.000, which may be a thousand.
func parseWhole(text string) (int64, error) {
	if n, err := parseNumber(text); err == nil && (strings.HasSuffix(text, ".0") || strings.Contains(text, "e")) {
		text = strconv.FormatFloat(n, 'f', -1, 64)
	}
	return ParseCount(text)
}

// ParseCount reads a whole number of at most 32 bits, whose digits may be grouped with underscores.
func ParseCount(text string) (int64, error) {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%.60q is too large", text)
	case err != nil:
		return 0, fmt.Errorf("%.60q is not a whole number", text)
	}
	return n, nil
}

// ParseSwitch reads on, true or yes, and their opposites, in any case.
func ParseSwitch[S ~int](text string) (S, error) {
	switch strings.ToLower(text) {
	case "on", "true", "yes":
		return on, nil
	case "off", "false", "no":
		return off, nil
	default:
		return 0, fmt.Errorf("%.60q is not true, false, on or off", text)
	}
}
