package config

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/hystrix"
	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/filewatch"
	"github.com/seawall-go/seawall/internal/limit"
)

// Options say how to read a file. Nil is fine.
type Options struct {
	// Profiles are the Spring profiles to choose. With none, SPRING_PROFILES_ACTIVE chooses, or else the
	// file's own spring.profiles.active.
	Profiles []string
	// Prepare, unless nil, lets a caller of [Watch] vet each version of the file. An error refuses the
	// version. Otherwise commit, unless nil, is called if the engine accepts it too.
	Prepare func(*File) (commit func(), err error)
}

// A Problem is an error or a warning about a file. An error from this package may join several. Its fields are
// File, Line (from 1, or 0 if it is about the whole file) and Message.
type Problem = source.Problem

// A File is one version of a config file. It is safe for concurrent use.
type File struct {
	// Warnings are about what was ignored, or may not mean what was intended.
	Warnings []Problem
	// Routes are for the proxy, in the file's order.
	Routes []Route

	name   string
	format source.Format
	blank  bool // it sets nothing
	alone  bool // its profile files were left out, because one is bad
}

// Commands lists the names that the file has an entry for, in order. It leaves out patterns, such as "db/*".
func (f *File) Commands() []string {
	return slices.DeleteFunc(source.SortedKeys(f.format.Names().Commands), func(name string) bool { return strings.HasSuffix(name, "*") })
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
	r := &report{source.Report{File: in.name}}
	f := r.read(in)
	if len(r.Errors) == 0 {
		r.check(f.format, in.code)
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	r.warnOfUnused(f, in.code)
	routes := make([]string, len(f.Routes))
	for i, route := range f.Routes {
		routes[i] = route.Name
	}
	if f.name = in.name; len(routes) > 0 {
		r.Warnings = append(r.Warnings, f.Misspelled(routes...)...)
	}
	f.Warnings = source.ByLine(r.Warnings)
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
	r := &report{source.Report{File: "settings"}}
	var n native
	if roots := r.Documents(r.Decode(data)); roots != nil {
		n.defaults = r.readCommand(r.document(roots))
	}
	if len(r.Errors) == 0 {
		r.check(&n, nil)
	}
	if err := r.Err(); err != nil {
		return seawall.Config{}, err
	}
	return n.defaults.Settings, nil
}

func (r *report) read(in input) *File {
	text, spring := r.Decode(in.data), hystrix.Options{Profiles: in.profiles, ReadBeside: in.beside}
	if source.IsProperties(r.File) {
		format, blank := hystrix.ReadProperties(&r.Report, text, spring)
		return &File{format: format, blank: blank}
	}
	switch roots := r.Documents(text); {
	case roots == nil:
		return nil
	case source.IsSpring(r.File, roots):
		format, blank := hystrix.ReadSpring(&r.Report, roots, spring)
		return &File{format: format, blank: blank}
	case strings.Contains(text, "$"):
		v := newVariables(roots[0])
		defer v.report(r)
		roots[0] = v.expand(roots[0], "", 0, false)
		fallthrough
	default:
		return r.readNative(roots)
	}
}
