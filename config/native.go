package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/suggest"
)

var sectionKeys = []string{"version", "defaults", "commands", "bulkheads", "routes"}

// A layer is what a file says about one thing.
type layer[T any] struct {
	settings T
	start    place
	places   map[string]place // by key
}

// native is a file in Seawall's own format.
type native struct {
	defaults  layer[seawall.Config]
	commands  map[string]*layer[seawall.Config]
	bulkheads map[string]*layer[seawall.BulkheadConfig]
	// prefixes has the entries whose names end in "*", without it, and prefixLengths their distinct lengths in order.
	prefixes      map[string]*layer[seawall.Config]
	prefixLengths []int
}

// entries returns those that apply to a command, with the lowest precedence first.
func (n *native) entries(name string) (layers []*layer[seawall.Config]) {
	for _, length := range n.prefixLengths {
		if name == "" || length > len(name) {
			break
		}
		if l := n.prefixes[name[:length]]; l != nil {
			layers = append(layers, l)
		}
	}
	if l := n.commands[name]; l != nil {
		layers = append(layers, l)
	}
	return layers
}

func (n *native) Command(name string, defaults, own seawall.Config) seawall.Config {
	cfg := own.Over(n.defaults.settings.Over(defaults))
	for _, l := range n.entries(name) {
		cfg = l.settings.Over(cfg)
	}
	return cfg
}

func (n *native) Bulkhead(name string, own seawall.BulkheadConfig) seawall.BulkheadConfig {
	if l := n.bulkheads[name]; l != nil {
		return l.settings.Over(own)
	}
	return own
}

func (n *native) names() names {
	return names{commands: starts(n.commands), bulkheads: starts(n.bulkheads)}
}

func starts[T any](layers map[string]*layer[T]) map[string]place {
	places := make(map[string]place, len(layers))
	for name, l := range layers {
		places[name] = l.start
	}
	return places
}

func (n *native) commandOrigin(name, key string) origin {
	where := n.defaults.places[key]
	for _, l := range n.entries(name) {
		where = cmp.Or(l.places[key], where)
	}
	return at(where.line)
}

func (n *native) bulkheadOrigin(name, key string) origin {
	if l := n.bulkheads[name]; l != nil {
		return at(l.places[key].line)
	}
	return at(0)
}

func (r *report) readNative(roots []*yaml.Node) *File {
	n := &native{
		commands: map[string]*layer[seawall.Config]{}, prefixes: map[string]*layer[seawall.Config]{},
		bulkheads: map[string]*layer[seawall.BulkheadConfig]{},
	}
	f := &File{format: n, blank: true}
	for _, section := range r.known(r.document(roots), sectionKeys) {
		f.blank = f.blank && isNull(section.value)
		switch section.key {
		case "defaults":
			n.defaults = r.readCommand(r.mapping(section))
		case "commands":
			for _, p := range r.named(section) {
				r.readEntry(n, p)
			}
		case "bulkheads":
			for _, p := range r.named(section) {
				l := readLayer(r, r.mapping(p), bulkheadFields)
				l.start.line, n.bulkheads[p.key] = p.line, &l
			}
		case "routes":
			f.Routes = r.readRoutes(section)
		}
	}
	n.prefixLengths = unique(n.prefixLengths)
	return f
}

// innerStar matches a "*" that is likely meant as a wildcard, and is not at the end. A router's "*path" is not one.
var innerStar = regexp.MustCompile(`^\*.|\*\W`)

func (r *report) readEntry(n *native, p pair) {
	l := r.readCommand(r.mapping(p))
	l.start.line, n.commands[p.key] = p.line, &l
	if prefix, ok := strings.CutSuffix(p.key, "*"); ok {
		n.prefixes[prefix], n.prefixLengths = &l, append(n.prefixLengths, len(prefix))
	}
	switch word := strings.ToLower(p.key); {
	case word == "default" || word == "defaults":
		r.warn(p.line, `%q is only for a command with that name: settings for every command go under "defaults", beside "commands"`, p.key)
	case innerStar.MatchString(word):
		r.warn(p.line, `in %q, only a "*" at the end is a wildcard`, p.key)
	}
}

// shortestTimeout is the least that is not surely a slip of the unit.
const shortestTimeout = 100 * time.Microsecond

// removedKey is no longer a setting, but stored files and overrides can have it.
const removedKey = "learn_latency"

// readCommand reads a command's settings, and warns of those with which no call could succeed.
func (r *report) readCommand(entries []pair) layer[seawall.Config] {
	entries = slices.DeleteFunc(entries, func(p pair) bool {
		if p.key == removedKey {
			r.warn(p.line, "%s is ignored: a caller that leaves is always judged by the dependency's usual latency", p.key)
		}
		return p.key == removedKey
	})
	l := readLayer(r, entries, commandFields)
	switch cfg, where := &l.settings, l.places["timeout"]; {
	case cfg.Timeout == seawall.Zero:
		cfg.Timeout = seawall.Off
		r.warnAt(where, "a timeout of 0 is read as off: write off to say so")
	case cfg.Timeout > 0 && cfg.Timeout < shortestTimeout:
		r.warnAt(where, "nearly every call will take longer than a timeout of %v", cfg.Timeout)
	}
	if l.settings.MaxConcurrent == seawall.Zero {
		r.warnAt(l.places["max_concurrent"], "a max_concurrent of 0 refuses every call (for no limit, write off)")
	}
	if l.settings.Rate == seawall.Zero {
		r.warnAt(l.places["rate"], "a rate of 0 refuses calls (for no limit, write off)")
	}
	return l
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
	if version, ok := r.scalar(entries[i]); ok && version != "1" && version != "1.0" {
		r.fail(entries[i].line, "the version is %.20q, but this Seawall reads only version 1", version)
		return nil
	}
	return slices.Delete(entries, i, i+1)
}

func readLayer[T any](r *report, entries []pair, fields fields[T]) layer[T] {
	l := layer[T]{places: make(map[string]place, len(entries))}
	for _, p := range r.known(entries, fields.keys) {
		text, ok := r.scalar(p)
		if !ok {
			continue
		}
		l.places[p.key] = place{line: p.line}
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
