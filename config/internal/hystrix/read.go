package hystrix

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/suggest"
)

// Prefix starts each of Hystrix's keys.
const Prefix = "hystrix."

// A kind is one of the three things that Hystrix configures.
type kind struct {
	prefix string
	table  []knownProperty
	family *family
}

// Options say which of a Spring project's documents and files apply.
type Options struct {
	// Profiles are those to choose. With none, the environment or the file chooses.
	Profiles []string
	// ReadBeside reads another file, or is nil if none may be read. It returns no data and no error for a
	// file that does not exist.
	ReadBeside func(path string) ([]byte, error)
}

// A report reads one file, and gathers its problems.
type report struct{ *source.Report }

func newReport(file string) *report { return &report{&source.Report{File: file}} }

// ReadProperties reads the text of a .properties file. blank says that it sets nothing.
func ReadProperties(problems *source.Report, text string, options Options) (_ *Settings, blank bool) {
	r := &report{problems}
	return r.read(r.readProperties(text), options)
}

// ReadSpring is ReadProperties for the documents of a YAML file.
func ReadSpring(problems *source.Report, roots []*yaml.Node, options Options) (_ *Settings, blank bool) {
	r := &report{problems}
	return r.read(r.flatten(roots), options)
}

func (r *report) read(main []*document, options Options) (_ *Settings, blank bool) {
	var beside *folder
	if options.ReadBeside != nil {
		beside = &folder{main: r.File, read: options.ReadBeside}
	}
	h := new(Settings)
	kinds := []kind{
		{"hystrix.command", commandProperties, &h.commands},
		{"hystrix.threadpool", poolProperties, &h.pools},
		{"hystrix.collapser", collapserProperties, &h.collapsers},
	}
	documents, skipped := r.choose(main, options.Profiles, beside)
	values, found := newScope(documents), false
	setLater := map[string]bool{} // the keys whose value in force has beaten one further down its file
	for _, d := range documents {
		for _, p := range d.properties {
			if !strings.EqualFold(p.key[:min(len(p.key), len(Prefix))], Prefix) {
				continue
			}
			found = true
			switch last := values.exact[p.key]; {
			case last == p:
				r.readProperty(kinds, p, values, setLater[p.key])
			case last.document == d && last.value != p.value:
				r.WarnAt(p.place(), "%.300s is ignored, because line %d sets it again", p.key, last.line)
			case last.document.file == d.file && last.line < p.line:
				setLater[p.key] = true
			}
		}
	}
	if h.zuul = r.readZuul(values, h); !found && h.zuul == nil {
		r.warnOfNoHystrix(skipped, beside)
	}
	r.warnOfUnfollowed(values, beside, kinds)
	return h, !found && h.zuul == nil
}

// readProperty makes a bad value an error. But if it is in force only by one of Spring's less obvious rules,
// the file has always opened, so the value is ignored with a warning, as Hystrix ignores it.
func (r *report) readProperty(kinds []kind, p property, values *scope, reordered bool) {
	ignore := func(why any) { r.WarnAt(p.place(), "%.300s is ignored: %v", p.key, why) }
	k, name, known := match(kinds, p.key)
	switch {
	case known == nil:
		r.WarnAt(p.place(), "%.300q is ignored: %v", p.key, source.Lazy(func() string { return adviseHystrix(kinds, p) }))
		return
	case known.ignored != "":
		ignore(known.ignored)
		return
	case known.name == poolKeyProperty && name == "default":
		ignore("Hystrix reads it only under a command's own name")
		return
	}
	respelled := values.respelled
	text, err := values.expand(p.value)
	bare := unquote(strings.TrimSpace(text))
	if err == nil && bare == "" {
		ignore("it has no value")
		return
	}
	if err == nil {
		err = k.family.set(name, known, bare, p.place())
	}
	switch {
	case err == nil:
		r.warnOfValue(p, name, known, text, k.family.layer(name))
	case reordered || values.respelled > respelled:
		ignore(err)
	default:
		r.FailAt(p.place(), "%.300s: %v", p.key, err)
	}
}

// warnOfValue warns of a property that has been set, but may not do what its author meant.
func (r *report) warnOfValue(p property, name string, known *knownProperty, text string, l *source.Layer[terms]) {
	text = strings.TrimSpace(text)
	switch bare := unquote(text); {
	case known.name == strategyProperty && bare != "SEMAPHORE" && l.Settings.Isolation == seawall.Inline:
		l.Settings.Isolation = seawall.Goroutine
		r.WarnAt(p.place(), "%.300s is THREAD: Hystrix knows SEMAPHORE only in capitals, and not %q", p.key, bare)
	case bare != text:
		r.WarnAt(p.place(), "%.300s is read without its quotes, but Hystrix would not remove them", p.key)
	}
	if interval := &l.Settings.SnapshotInterval; *interval != 0 && *interval < limit.MinInterval {
		*interval = limit.MinInterval
		r.WarnAt(p.place(), "%.300s is raised to %v: a circuit opens without waiting for a snapshot", p.key, *interval)
	}
	if l.Start == p.place() && name != "default" && (source.Nearly(suggest.Plain(name), "default") || strings.Contains(name, "*")) {
		r.WarnAt(p.place(), `%q is only for something with exactly that name: Hystrix has no wildcards, and its name for all is "default"`, name)
	}
}

// match takes a key apart from both ends, since the name in the middle can hold dots. Spring writes a
// name that is in brackets with no dot before it.
func match(kinds []kind, key string) (k kind, name string, known *knownProperty) {
	for _, k := range kinds {
		rest, ok := strings.CutPrefix(key, k.prefix)
		for i := 0; ok && i < len(k.table); i++ {
			name, ok := strings.CutSuffix(rest, k.table[i].name)
			switch {
			case !ok || len(name) < len(".x."):
			case name[0] == '.' && strings.HasSuffix(name, "."):
				return k, name[1 : len(name)-1], &k.table[i]
			case name[0] == '[' && strings.HasSuffix(name, "]."):
				return k, name[1 : len(name)-2], &k.table[i]
			}
		}
	}
	return kind{}, "", nil
}

// unspaced matches an entry that YAML has taken for a value, such as coreSize:30.
var unspaced = regexp.MustCompile(`^[a-zA-Z][\w.]*:[\w$]`)

// adviseHystrix says what an unknown key may have meant.
func adviseHystrix(kinds []kind, p property) string {
	if unspaced.MatchString(p.value) {
		return fmt.Sprintf("%.60q under it needs a space after the colon", p.value)
	}
	const longest = 8 // parts of a key that a property could take up
	parts := strings.Split(p.key[:min(len(p.key), 2*limit.NameBytes)], ".")
	for _, k := range kinds {
		if suggest.Nearest(parts[1], []string{k.prefix[len(Prefix):]}) == "" {
			continue
		}
		meant, least := "", 4
		for i := max(2, len(parts)-longest); i < len(parts); i++ {
			for _, known := range k.table {
				if d := suggest.Distance(strings.Join(parts[i:], "."), known.name); d < least {
					name := "default"
					if i > 2 {
						name = strings.Join(parts[2:i], ".")
					}
					meant, least = k.prefix+"."+name+"."+known.name, d
				}
			}
		}
		if meant == "" && len(parts) > 3 {
			if known := k.onlyEndingIn(parts[len(parts)-1]); known != "" {
				meant = k.prefix + "." + parts[2] + "." + known
			}
		}
		if meant != "" {
			return fmt.Sprintf("Hystrix has no such property; did you mean %q?", meant)
		}
	}
	return "it is not a property of a command, thread pool or collapser"
}

// onlyEndingIn finds the property for a key that is nested at the wrong level, or returns "".
func (k kind) onlyEndingIn(word string) (name string) {
	for _, known := range k.table {
		if strings.HasSuffix("."+known.name, "."+word) {
			if name != "" {
				return ""
			}
			name = known.name
		}
	}
	return name
}

// layer returns nil for a name that has none.
func (f *family) layer(name string) *source.Layer[terms] {
	if name == "default" {
		return &f.defaults
	}
	return f.named[name]
}

// set leaves the settings as they are if text is bad.
func (f *family) set(name string, known *knownProperty, text string, where source.Place) error {
	l := f.layer(name)
	if l == nil {
		if err := source.CheckName(name); err != nil {
			return err
		}
		if l = (&source.Layer[terms]{Start: where}); f.named == nil {
			f.named = map[string]*source.Layer[terms]{}
		}
		f.named[name] = l
	}
	before := l.Settings
	if err := l.Settings.set(known, text); err != nil {
		l.Settings = before
		return err
	}
	if l.Places == nil {
		l.Places = map[string]source.Place{}
	}
	l.Places[known.name] = where
	return nil
}
