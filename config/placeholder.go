package config

import (
	"fmt"
	"os"
	"strings"

	"github.com/seawall-go/seawall/internal/limit"
)

// A scope is properties by key.
type scope map[string]property

func newScope(documents ...document) scope {
	s := scope{}
	for _, d := range documents {
		for _, p := range d {
			s[p.key] = p
		}
	}
	return s
}

// lookup asks the environment and then the file, as Spring does. A variable can have the key's own name
// or, for "app.read-timeout", be APP_READ_TIMEOUT or APP_READTIMEOUT.
func (s scope) lookup(key string) (string, bool) {
	upper := strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
	for _, name := range []string{key, strings.ReplaceAll(upper, "-", "_"), strings.ReplaceAll(upper, "-", "")} {
		if value, ok := os.LookupEnv(name); ok {
			return value, true
		}
	}
	p, ok := s[key]
	return p.value, ok
}

// expand replaces each ${name} and ${name:default} in text. Names, defaults and what they stand for can
// all hold more.
func (s scope) expand(text string) (string, error) {
	for range limit.Placeholders + 1 {
		start := strings.Index(text, "${")
		if start < 0 {
			return text, nil
		}
		if len(text) > limit.PlaceholderBytes {
			return "", fmt.Errorf("a value with placeholders is over the limit of %d bytes", limit.PlaceholderBytes)
		}
		start, colon, end := nextPlaceholder(text, start)
		if end < 0 {
			return "", fmt.Errorf("the placeholder %.60q has no closing brace", text[start:])
		}
		name := text[start+2 : colon]
		value, ok := s.lookup(name)
		if !ok && colon == end {
			return "", fmt.Errorf("${%.60s} is set in neither the environment nor the file, and has no default", name)
		} else if !ok {
			value = text[colon+1 : end]
		}
		text = text[:start] + value + text[end+1:]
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
