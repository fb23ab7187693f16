package source

import (
	"errors"
	"fmt"
	"strings"

	"github.com/seawall-go/seawall/internal/limit"
)

// A Resolver says what a placeholder stands for, given its name and its default, which is nil if it has
// none. Unless the value is final, it can hold more placeholders.
type Resolver func(name string, byDefault *string) (value string, final bool, err error)

// Expand replaces each ${name} and ${name:default} in text. Its errors quote no more than a name, since
// text may hold a password.
func Expand(text string, resolve Resolver) (string, error) {
	done := 0 // bytes of text that are final
	for range limit.Placeholders + 1 {
		first := strings.Index(text[done:], "${")
		if first < 0 {
			return text, nil
		}
		if len(text) > limit.PlaceholderBytes {
			return "", fmt.Errorf("a value with placeholders is over the limit of %d bytes", limit.PlaceholderBytes)
		}
		first += done
		start, colon, end := nextPlaceholder(text, first)
		if end < 0 {
			return "", errors.New("a placeholder has no closing brace")
		}
		var byDefault *string
		if colon < end {
			byDefault = new(text[colon+1 : end])
		}
		value, final, err := resolve(text[start+2:colon], byDefault)
		if err != nil {
			return "", err
		}
		if text = text[:start] + value + text[end+1:]; final && start == first {
			done = start + len(value)
		}
	}
	return "", fmt.Errorf("the placeholders refer to each other in a circle, or are over the limit of %d", limit.Placeholders)
}

// nextPlaceholder finds the placeholder at from or, if its name holds another, the innermost such. colon
// is end if it has no default, and end is -1 if it is not closed.
func nextPlaceholder(text string, from int) (start, colon, end int) {
	start, colon = from, -1
	depth := 0
	for i := start + 2; i < len(text); i++ {
		switch {
		case colon < 0 && strings.HasPrefix(text[i:], "${"):
			start = i
			i++
		case colon < 0 && text[i] == ':':
			colon = i
		case text[i] == '{':
			depth++
		case text[i] == '}' && depth > 0:
			depth--
		case text[i] == '}' && colon < 0:
			return start, i, i
		case text[i] == '}':
			return start, colon, i
		}
	}
	return start, colon, -1
}
