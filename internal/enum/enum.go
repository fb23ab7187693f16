// Package enum converts between small enumerations and their names.
package enum

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Name is names[v], or v in digits if it has no name.
func Name[E ~int](v E, names ...string) string {
	if v < 0 || int(v) >= len(names) {
		return strconv.Itoa(int(v))
	}
	return names[v]
}

// Parse sets *v to the position of text in names. An empty name cannot be chosen.
func Parse[E ~int](v *E, text []byte, names ...string) error {
	i := slices.Index(names, string(text))
	if i < 0 || len(text) == 0 {
		return fmt.Errorf("%q is not one of %s", text, strings.TrimPrefix(strings.Join(names, ", "), ", "))
	}
	*v = E(i)
	return nil
}
