package config

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/suggest"
)

var sectionKeys = []string{"version", "defaults", "commands", "bulkheads", "routes"}

// A layer is what a file says about one thing, and on which line it says each key.
type layer[T any] struct {
	settings T
	lines    map[string]int
}

// native is a file in Seawall's own format.
type native struct {
	defaults  layer[seawall.Config]
	commands  map[string]layer[seawall.Config]
	bulkheads map[string]layer[seawall.BulkheadConfig]
}

func (n *native) Command(name string, defaults, own seawall.Config) seawall.Config {
	return n.commands[name].settings.Over(own.Over(n.defaults.settings.Over(defaults)))
}

func (n *native) Bulkhead(name string, own seawall.BulkheadConfig) seawall.BulkheadConfig {
	return n.bulkheads[name].settings.Over(own)
}

func (n *native) names() names {
	return names{commands: sortedKeys(n.commands), bulkheads: sortedKeys(n.bulkheads)}
}

func (n *native) commandOrigin(name, key string) origin {
	return at(cmp.Or(n.commands[name].lines[key], n.defaults.lines[key]))
}

func (n *native) bulkheadOrigin(name, key string) origin { return at(n.bulkheads[name].lines[key]) }

func (r *report) readNative(roots []*yaml.Node) *File {
	n := &native{commands: map[string]layer[seawall.Config]{}, bulkheads: map[string]layer[seawall.BulkheadConfig]{}}
	f := &File{format: n, blank: true}
	for _, section := range r.known(r.document(roots), sectionKeys) {
		f.blank = f.blank && isNull(section.value)
		switch section.key {
		case "defaults":
			n.defaults = readLayer(r, r.mapping(section), commandFields)
		case "commands":
			for _, p := range r.named(section) {
				n.commands[p.key] = readLayer(r, r.mapping(p), commandFields)
			}
		case "bulkheads":
			for _, p := range r.named(section) {
				n.bulkheads[p.key] = readLayer(r, r.mapping(p), bulkheadFields)
			}
		case "routes":
			f.Routes = r.readRoutes(section)
		}
	}
	return f
}

// document returns the entries of a file's only document, less its version. Those of another version
// are not worth complaining about.
func (r *report) document(roots []*yaml.Node) []pair {
	if len(roots) > 1 {
		r.fail(roots[1].Line, "a second document starts here, but only Spring's files can have several")
	}
	if strings.HasPrefix(roots[0].Value, hystrixPrefix) {
		r.fail(roots[0].Line, `this is not YAML: to be read as Hystrix's properties, the file's name must end in ".properties"`)
		return nil
	}
	entries := r.mapping(pair{"the file", roots[0].Line, roots[0]})
	i := slices.IndexFunc(entries, func(p pair) bool { return p.key == "version" })
	if i < 0 {
		return entries
	}
	if version, ok := r.scalar(entries[i]); ok && version != "1" {
		r.fail(entries[i].line, "the version is %.20q, but this Seawall reads only version 1", version)
		return nil
	}
	return slices.Delete(entries, i, i+1)
}

func readLayer[T any](r *report, entries []pair, fields fields[T]) layer[T] {
	l := layer[T]{lines: make(map[string]int, len(entries))}
	for _, p := range r.known(entries, fields.keys) {
		text, ok := r.scalar(p)
		if !ok {
			continue
		}
		l.lines[p.key] = p.line
		if err := cmp.Or(checkText(text), fields.byKey[p.key].ParseLayer(&l.settings, text)); err != nil {
			r.fail(p.line, "%s: %v", p.key, err)
		}
	}
	return l
}

// mapping returns the entries under p, of which there may be none.
func (r *report) mapping(p pair) []pair {
	if p.value.Kind != yaml.MappingNode && !isNull(p.value) {
		r.fail(p.line, `%s must hold lines of the form "key: value", with a space after the colon`, p.key)
	}
	entries := pairs(p.value)
	first := make(map[string]int, len(entries))
	for _, entry := range entries {
		if line, repeated := first[entry.key]; repeated {
			r.fail(entry.line, "%.60q is already set on line %d", entry.key, line)
		}
		first[entry.key] = entry.line
	}
	return entries
}

// named is mapping where each key is a name.
func (r *report) named(p pair) []pair {
	return slices.DeleteFunc(r.mapping(p), func(entry pair) bool {
		err := checkName(entry.key)
		if err != nil {
			r.fail(entry.line, "%s: %v", p.key, err)
		}
		return err != nil
	})
}

// known returns the entries that have one of the keys, and reports the rest.
func (r *report) known(entries []pair, keys []string) []pair {
	return slices.DeleteFunc(entries, func(p pair) bool {
		if slices.Contains(keys, p.key) {
			return false
		}
		r.fail(p.line, "unknown key %.60q: %v", p.key, lazy(func() string { return advise(p.key, keys) }))
		return true
	})
}

func advise(key string, keys []string) string {
	if meant := suggest.Nearest(key, keys); meant != "" {
		return `did you mean "` + meant + `"?`
	}
	if slices.Contains(commandFields.keys, key) {
		return "it belongs under defaults, or under a name in commands"
	}
	return "the keys here are " + strings.Join(keys, ", ")
}

func (r *report) scalar(p pair) (text string, ok bool) {
	switch {
	case isNull(p.value):
		r.fail(p.line, "%s has no value", p.key)
	case p.value.Kind != yaml.ScalarNode:
		r.fail(p.line, "%s must be a single value (put text that has brackets or braces in quotes)", p.key)
	default:
		return p.value.Value, true
	}
	return "", false
}
