package hystrix

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/suggest"
)

// A scope is the properties in force, as Spring's Environment gives them.
type scope struct {
	documents []*document // lowest precedence first
	exact     map[string]property
	relaxed   map[string]property // by plain key; made when first needed

	asked     map[string]bool // the plain names of the placeholders that were resolved
	variables map[string]bool // the environment variables that they read
	respelled int             // how many of them found a key under another spelling
}

func newScope(documents []*document) *scope {
	size := 0
	for _, d := range documents {
		size += len(d.properties)
	}
	s := &scope{documents: documents, exact: make(map[string]property, size), asked: map[string]bool{}, variables: map[string]bool{}}
	for p := range allProperties(documents) {
		s.exact[p.key] = p
	}
	return s
}

// canonical matches a key in Spring Boot's kebab case. Only such a key finds other spellings of itself.
var canonical = regexp.MustCompile(`^[a-z0-9][a-z0-9.\[\]-]*$`)

// property finds a key in the documents. Another spelling in a higher document beats the exact one.
func (s *scope) property(key string) (property, bool) {
	exact, found := s.exact[key]
	if !canonical.MatchString(key) {
		return exact, found
	}
	if s.relaxed == nil {
		s.relaxed = make(map[string]property, len(s.exact))
		for p := range allProperties(s.documents) {
			s.relaxed[suggest.Plain(p.key)] = p
		}
	}
	if other, ok := s.relaxed[suggest.Plain(key)]; ok && other.document != exact.document {
		return other, true
	}
	return exact, found
}

func (s *scope) expand(text string) (string, error) { return source.Expand(text, s.resolve) }

// resolve asks the environment and then the documents. A variable can have the key's own name or, for
// "app.read-timeout", be APP_READ_TIMEOUT or APP_READTIMEOUT.
func (s *scope) resolve(key string, byDefault *string) (value string, final bool, err error) {
	s.asked[suggest.Plain(key)] = true
	upper := strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
	for _, name := range []string{key, strings.ReplaceAll(upper, "-", "_"), strings.ReplaceAll(upper, "-", "")} {
		if value, ok := os.LookupEnv(name); ok {
			s.variables[name] = true
			return value, false, nil
		}
	}
	if p, ok := s.property(key); ok {
		if p.key != key {
			s.respelled++
		}
		return p.value, false, nil
	}
	if byDefault == nil {
		return "", false, fmt.Errorf("${%.60s} is set in neither the environment nor the file, and has no default", key)
	}
	return *byDefault, false, nil
}
