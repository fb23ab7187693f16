package config

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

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
	alone  bool // its profile files were left out, because one is bad
}

// A format is the settings of one kind of file, and where each came from.
type format interface {
	seawall.Source
	names() names
	// The name "" stands for any that the file does not mention. Keys are those of our YAML.
	commandOrigin(name, key string) origin
	bulkheadOrigin(name, key string) origin
}

// names are those that a file has entries for, each with where it first appears.
type names struct{ commands, bulkheads, collapsers map[string]place }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// Commands lists the names that the file has an entry for, in order. It leaves out patterns, such as "db/*".
func (f *File) Commands() []string {
	return slices.DeleteFunc(sortedKeys(f.format.names().commands), func(name string) bool { return strings.HasSuffix(name, "*") })
}

// Command implements [seawall.Source].
func (f *File) Command(name string, defaults, own seawall.Config) seawall.Config {
	return f.format.Command(name, defaults, own)
}

// Bulkhead implements [seawall.Source].
func (f *File) Bulkhead(name string, own seawall.BulkheadConfig) seawall.BulkheadConfig {
	return f.format.Bulkhead(name, own)
}

// Load reads and checks the file at path, as [Parse] does. With a Spring file it also reads the active
// profiles' files beside it, such as application-prod.yml.
func Load(path string, options *Options) (*File, error) {
	data, err := filewatch.Read(path, limit.ConfigBytes)
	if err != nil {
		return nil, err
	}
	return input{name: path, data: data, profiles: cmp.Or(options, new(Options)).Profiles, beside: readOptional}.parseOrAlone()
}

func readOptional(path string) ([]byte, error) {
	data, err := filewatch.Read(path, limit.ConfigBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Parse reads and checks a file's contents. A name that ends in ".properties" means Hystrix's
// properties. Anything else is YAML: Spring's if it has a hystrix, spring or zuul key, and otherwise
// Seawall's.
func Parse(name string, data []byte, options *Options) (*File, error) {
	return input{name: name, data: data, profiles: cmp.Or(options, new(Options)).Profiles}.parse()
}

// An input is a file's contents, and what else decides their meaning.
type input struct {
	name     string
	data     []byte
	profiles []string
	code     *seawall.Options                  // the engine's, or nil if they are not known
	beside   func(path string) ([]byte, error) // reads another file, or is nil if none may be read
}

func (in input) parse() (*File, error) {
	r := &report{file: in.name}
	f := r.read(in)
	if len(r.errors) == 0 {
		r.check(f.format, in.code)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	routes := make([]string, len(f.Routes))
	for i, route := range f.Routes {
		routes[i] = route.Name
	}
	if f.name = in.name; len(routes) > 0 {
		r.include(&report{warnings: f.Misspelled(routes...)})
	}
	f.Warnings = byLine(r.warnings)
	return f, nil
}

// parseOrAlone is parse for when there are no last good settings to keep. A file that is good by itself
// must open, so a bad profile file is then only a warning.
func (in input) parseOrAlone() (*File, error) {
	f, err := in.parse()
	if err == nil {
		return f, nil
	}
	in.beside = nil
	f, aloneErr := in.parse()
	if aloneErr != nil {
		return nil, err
	}
	first, _ := errors.AsType[Problem](err)
	first.Message += "; so no profile file is read"
	f.Warnings, f.alone = slices.Insert(f.Warnings, 0, first), true
	return f, nil
}

// ParseCommand reads the settings of one command, written as under a name in Seawall's YAML, with an
// optional "version: 1" among them. It expands no ${VAR}, since such settings can come from another host.
func ParseCommand(data []byte) (seawall.Config, error) {
	r := &report{file: "settings"}
	var n native
	if roots := r.documents(r.decode(data)); roots != nil {
		n.defaults = r.readCommand(r.document(roots))
	}
	if len(r.errors) == 0 {
		r.check(&n, nil)
	}
	if err := r.err(); err != nil {
		return seawall.Config{}, err
	}
	return n.defaults.settings, nil
}

func isProperties(name string) bool { return strings.EqualFold(filepath.Ext(name), ".properties") }

func (r *report) read(in input) *File {
	var beside *folder
	if in.beside != nil {
		beside = &folder{main: in.name, read: in.beside}
	}
	text := r.decode(in.data)
	if isProperties(r.file) {
		return r.readHystrix(r.readProperties(text), in.profiles, beside)
	}
	switch roots := r.documents(text); {
	case roots == nil:
		return nil
	case isSpring(r.file, roots):
		return r.readHystrix(r.flatten(roots), in.profiles, beside)
	case strings.Contains(text, "${"):
		v := newVariables(roots[0])
		defer v.report(r)
		roots[0] = v.expand(roots[0], "", 0, false)
		fallthrough
	default:
		return r.readNative(roots)
	}
}
