package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/hystrix"
	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/suggest"
)

// A report reads a file in Seawall's own format, and gathers its problems.
type report struct{ source.Report }

// native is a file in Seawall's own format.
type native struct {
	defaults  source.Layer[seawall.Config]
	commands  map[string]*source.Layer[seawall.Config]
	bulkheads map[string]*source.Layer[seawall.BulkheadConfig]
	// prefixes has the entries whose names end in "*", without it, and prefixLengths their distinct lengths in order.
	prefixes      map[string]*source.Layer[seawall.Config]
	prefixLengths []int
}

// entries returns those that apply to a command, with the lowest precedence first.
func (n *native) entries(name string) (layers []*source.Layer[seawall.Config]) {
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
	cfg := own.Over(n.defaults.Settings.Over(defaults))
	for _, l := range n.entries(name) {
		cfg = l.Settings.Over(cfg)
	}
	return cfg
}

func (n *native) Bulkhead(name string, own seawall.BulkheadConfig) seawall.BulkheadConfig {
	if l := n.bulkheads[name]; l != nil {
		return l.Settings.Over(own)
	}
	return own
}

func (n *native) Names() source.Names {
	return source.Names{Commands: source.Starts(n.commands), Bulkheads: source.Starts(n.bulkheads)}
}

func (n *native) CommandOrigin(name, key string) source.Origin {
	where := n.defaults.Places[key]
	for _, l := range n.entries(name) {
		where = cmp.Or(l.Places[key], where)
	}
	return at(where.Line)
}

func (n *native) BulkheadOrigin(name, key string) source.Origin {
	if l := n.bulkheads[name]; l != nil {
		return at(l.Places[key].Line)
	}
	return at(0)
}

func (r *report) readNative(roots []*yaml.Node) *File {
	n := &native{
		commands: map[string]*source.Layer[seawall.Config]{}, prefixes: map[string]*source.Layer[seawall.Config]{},
		bulkheads: map[string]*source.Layer[seawall.BulkheadConfig]{},
	}
	f := &File{format: n, blank: true}
	for _, section := range r.known(r.document(roots), source.SectionKeys) {
		f.blank = f.blank && source.IsNull(section.Value)
		switch section.Key {
		case "defaults":
			n.defaults = r.readCommand(r.mapping(section))
		case "commands":
			for _, p := range r.named(section) {
				r.readEntry(n, p)
			}
		case "bulkheads":
			for _, p := range r.named(section) {
				l := readLayer(r, r.mapping(p), bulkheadFields)
				l.Start.Line, n.bulkheads[p.Key] = p.Line, &l
			}
		case "routes":
			f.Routes = r.readRoutes(section)
		}
	}
	n.prefixLengths = source.Unique(n.prefixLengths)
	return f
}

// innerStar matches a "*" that is likely meant as a wildcard, and is not at the end. A router's "*path" is not one.
var innerStar = regexp.MustCompile(`^\*.|\*\W`)

func (r *report) readEntry(n *native, p source.Pair) {
	l := r.readCommand(r.mapping(p))
	l.Start.Line, n.commands[p.Key] = p.Line, &l
	if prefix, ok := strings.CutSuffix(p.Key, "*"); ok {
		n.prefixes[prefix], n.prefixLengths = &l, append(n.prefixLengths, len(prefix))
	}
	switch word := strings.ToLower(p.Key); {
	case word == "default" || word == "defaults":
		r.Warn(p.Line, `%q is only for a command with that name: settings for every command go under "defaults", beside "commands"`, p.Key)
	case innerStar.MatchString(word):
		r.Warn(p.Line, `in %q, only a "*" at the end is a wildcard`, p.Key)
	}
}

// shortestTimeout is the least that is not surely a slip of the unit.
const shortestTimeout = 100 * time.Microsecond

// removedKey is no longer a setting, but stored files and overrides can have it.
const removedKey = "learn_latency"

// readCommand reads a command's settings, and warns of those with which no call could succeed.
func (r *report) readCommand(entries []source.Pair) source.Layer[seawall.Config] {
	entries = slices.DeleteFunc(entries, func(p source.Pair) bool {
		if p.Key == removedKey {
			r.Warn(p.Line, "%s is ignored: a caller that leaves is always judged by the dependency's usual latency", p.Key)
		}
		return p.Key == removedKey
	})
	l := readLayer(r, entries, commandFields)
	switch cfg, where := &l.Settings, l.Places["timeout"]; {
	case cfg.Timeout == seawall.Zero:
		cfg.Timeout = seawall.Off
		r.WarnAt(where, "a timeout of 0 is read as off: write off to say so")
	case cfg.Timeout > 0 && cfg.Timeout < shortestTimeout:
		r.WarnAt(where, "nearly every call will take longer than a timeout of %v", cfg.Timeout)
	}
	for _, key := range []string{"max_concurrent", "max_streams", "rate", "fleet_rate"} {
		if field := commandFields.byKey[key]; !field.IsZero(&l.Settings) && field.Text(&l.Settings) == "0" {
			r.WarnAt(l.Places[key], "a %s of 0 refuses calls (for no limit, write off)", key)
		}
	}
	return l
}

// document returns the entries of a file's only document, less its version. Those of another version
// are not worth complaining about.
func (r *report) document(roots []*yaml.Node) []source.Pair {
	if len(roots) > 1 {
		r.Fail(roots[1].Line, "a second document starts here, but only Spring's files can have several")
	}
	if strings.HasPrefix(roots[0].Value, hystrix.Prefix) {
		r.Fail(roots[0].Line, `this is not YAML: to be read as Hystrix's properties, the file's name must end in ".properties"`)
		return nil
	}
	entries := r.mapping(source.Pair{Key: "the file", Line: roots[0].Line, Value: roots[0]})
	i := slices.IndexFunc(entries, func(p source.Pair) bool { return p.Key == "version" })
	if i < 0 {
		return entries
	}
	if version, ok := r.scalar(entries[i]); ok && version != "1" && version != "1.0" {
		r.Fail(entries[i].Line, "the version is %.20q, but this Seawall reads only version 1", version)
		return nil
	}
	return slices.Delete(entries, i, i+1)
}

func readLayer[T any](r *report, entries []source.Pair, fields fields[T]) source.Layer[T] {
	l := source.Layer[T]{Places: make(map[string]source.Place, len(entries))}
	for _, p := range r.known(entries, fields.keys) {
		text, ok := r.scalar(p)
		if !ok {
			continue
		}
		l.Places[p.Key] = source.Place{Line: p.Line}
		if err := cmp.Or(source.CheckText(text), fields.byKey[p.Key].ParseLayer(&l.Settings, text)); err != nil {
			r.Fail(p.Line, "%s: %v", p.Key, err)
		}
	}
	return l
}

// mapping returns the entries under p, of which there may be none.
func (r *report) mapping(p source.Pair) []source.Pair {
	if p.Value.Kind != yaml.MappingNode && !source.IsNull(p.Value) {
		r.Fail(p.Line, `%s must hold lines of the form "key: value", with a space after the colon`, p.Key)
	}
	entries := source.Pairs(p.Value)
	first := make(map[string]int, len(entries))
	for _, entry := range entries {
		if line, repeated := first[entry.Key]; repeated {
			r.Fail(entry.Line, "%.60q is already set on line %d", entry.Key, line)
		}
		first[entry.Key] = entry.Line
	}
	return entries
}

// named is mapping where each key is a name.
func (r *report) named(p source.Pair) []source.Pair {
	return slices.DeleteFunc(r.mapping(p), func(entry source.Pair) bool {
		err := source.CheckName(entry.Key)
		if err != nil {
			r.Fail(entry.Line, "%s: %v", p.Key, err)
		}
		return err != nil
	})
}

// known returns the entries that have one of the keys, and reports the rest.
func (r *report) known(entries []source.Pair, keys []string) []source.Pair {
	return slices.DeleteFunc(entries, func(p source.Pair) bool {
		if slices.Contains(keys, p.Key) {
			return false
		}
		r.Fail(p.Line, "unknown key %.60q: %v", p.Key, source.Lazy(func() string { return advise(p.Key, keys) }))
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

func (r *report) scalar(p source.Pair) (text string, ok bool) {
	switch {
	case source.IsNull(p.Value):
		r.Fail(p.Line, "%s has no value", p.Key)
	case p.Value.Kind != yaml.ScalarNode:
		r.Fail(p.Line, "%s must be a single value (put text that has brackets or braces in quotes)", p.Key)
	default:
		return p.Value.Value, true
	}
	return "", false
}
