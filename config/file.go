package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/filewatch"
	"github.com/seawall-go/seawall/internal/limit"
)

const onlyComments = "the file is empty, or has only comments"

// Options say how to read a file. Nil is fine.
type Options struct {
	// Profiles are the Spring profiles to choose. With none, SPRING_PROFILES_ACTIVE chooses, or else the
	// file's own spring.profiles.active.
	Profiles []string
	// Prepare, unless nil, lets a caller of [Watch] vet each version of the file. An error refuses the
	// version. Otherwise commit, unless nil, is called if the engine accepts it too.
	Prepare func(*File) (commit func(), err error)
}

// A File is one version of a config file. It is safe for concurrent use.
type File struct {
	// Warnings are about what was ignored, or may not mean what was intended.
	Warnings []Problem
	// Routes are for the proxy, in the file's order.
	Routes []Route

	name   string
	format format
	blank  bool // it sets nothing
}

// A format is the settings of one kind of file, and where each came from.
type format interface {
	seawall.Source
	names() names
	// The name "" stands for any that the file does not mention. Keys are those of our YAML.
	commandOrigin(name, key string) origin
	bulkheadOrigin(name, key string) origin
}

// names are those that a file has entries for, in order.
type names struct{ commands, bulkheads, collapsers []string }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// Commands lists the names that the file has an entry for, in order.
func (f *File) Commands() []string { return f.format.names().commands }

// Command implements [seawall.Source].
func (f *File) Command(name string, defaults, own seawall.Config) seawall.Config {
	return f.format.Command(name, defaults, own)
}

// Bulkhead implements [seawall.Source].
func (f *File) Bulkhead(name string, own seawall.BulkheadConfig) seawall.BulkheadConfig {
	return f.format.Bulkhead(name, own)
}

// Load reads and checks the file at path. See [Parse].
func Load(path string, options *Options) (*File, error) {
	data, err := filewatch.Read(path, limit.ConfigBytes)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, options)
}

// Parse reads and checks a file's contents. A name that ends in ".properties" means Hystrix's
// properties. Anything else is YAML: Spring's if it has a hystrix or spring key, and otherwise Seawall's.
func Parse(name string, data []byte, options *Options) (*File, error) {
	return parse(name, data, options, nil)
}

// parse is Parse for an engine with the given options, which are nil if they are not known.
func parse(name string, data []byte, options *Options, code *seawall.Options) (*File, error) {
	r := &report{file: name}
	f := r.read(data, cmp.Or(options, new(Options)).Profiles)
	if len(r.errors) == 0 {
		r.check(f.format, code)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	f.name, f.Warnings = name, byLine(r.warnings)
	return f, nil
}

// ParseCommand reads the settings of one command, written as under a name in Seawall's YAML, with an
// optional "version: 1" among them.
func ParseCommand(data []byte) (seawall.Config, error) {
	r := &report{file: "settings"}
	var n native
	if roots := r.documents(r.decode(data)); roots != nil {
		n.defaults = readLayer(r, r.document(roots), commandFields)
	}
	if len(r.errors) == 0 {
		r.check(&n, nil)
	}
	if err := r.err(); err != nil {
		return seawall.Config{}, err
	}
	return n.defaults.settings, nil
}

func (r *report) read(data []byte, profiles []string) *File {
	text := r.decode(data)
	if strings.EqualFold(filepath.Ext(r.file), ".properties") {
		return r.readHystrix(r.readProperties(text), profiles)
	}
	switch roots := r.documents(text); {
	case roots == nil:
		return nil
	case isSpring(r.file, roots):
		return r.readHystrix(r.flatten(roots), profiles)
	default:
		return r.readNative(roots)
	}
}

// decode returns data as text, or "" after an error.
func (r *report) decode(data []byte) string {
	if len(data) > limit.ConfigBytes {
		r.fail(0, "the file is over the limit of %d bytes", limit.ConfigBytes)
		return ""
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err == nil && strings.Contains(text, "\x00") {
		err = errors.New("the file has zero bytes in it: it is damaged, or is not UTF-8 text")
	}
	if err == nil && countItems(text) > limit.ConfigItems {
		err = fmt.Errorf("the file is over the limit of %d lines and items", limit.ConfigItems)
	}
	if err != nil {
		r.fail(0, "%v", err)
		return ""
	}
	return text
}

// countItems bounds the work of parsing text, without parsing it: every value follows one of these marks.
func countItems(text string) int {
	n := -strings.Count(text, "\r\n")
	for _, mark := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029", ",", "[", "{", "- ", "? "} {
		n += strings.Count(text, mark)
	}
	return n
}

// documents returns the roots of the YAML in text, or nil after an error.
func (r *report) documents(text string) []*yaml.Node {
	roots, err := decodeYAML(text)
	if err != nil && tabbedBlank.MatchString(text) {
		text = tabbedBlank.ReplaceAllStringFunc(text, strings.NewReplacer("\t", " ").Replace)
		roots, err = decodeYAML(text)
	}
	if err != nil && mavenToken.MatchString(text) {
		if built, builtErr := decodeYAML(withoutMavenTokens(text)); builtErr != nil || isSpring(r.file, built) {
			roots, err = built, builtErr
		}
	}
	switch {
	case len(r.errors) > 0:
	case err != nil:
		r.syntaxError(err, text)
	case len(roots) == 0:
		r.fail(0, onlyComments)
	case r.withinLimits(roots):
		return roots
	}
	return nil
}
