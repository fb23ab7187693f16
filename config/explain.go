package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/seawall-go/seawall"
)

// A Section is the resolved settings of one thing in a file.
type Section struct {
	// Title is "defaults", or a kind and a name, such as "command users".
	Title    string
	Settings []Setting
}

// A Setting is a value, spelled as in Seawall's YAML, and where it came from.
type Setting struct{ Key, Value, Origin string }

// An origin is the lines that decide a value or, if there are none, a note on what does.
type origin struct {
	places []place
	note   string
}

// originOf leaves out the places that are nowhere.
func originOf(note string, places ...place) origin {
	return origin{slices.DeleteFunc(places, func(p place) bool { return p.line == 0 }), note}
}

const builtIn = "built-in default"

// at is the origin of a value that is set on that line of the main file.
func at(line int) origin { return originOf(builtIn, place{line: line}) }

func (o origin) first() place {
	if len(o.places) == 0 {
		return place{}
	}
	return o.places[0]
}

func (o origin) describe(mainFile string) string {
	places := make([]string, len(o.places))
	for i, p := range o.places {
		places[i] = cmp.Or(p.file, mainFile) + ":" + strconv.Itoa(p.line)
	}
	return cmp.Or(strings.Join(places, ", "), o.note)
}

// Explain resolves the named commands and their bulkheads, as they would be with no settings from code.
// With no names it resolves everything in the file. A file with routes is taken to be the proxy's.
func (f *File) Explain(commands ...string) []Section {
	var (
		sections              []Section
		bulkheads, collapsers []string
		routes                []Route
	)
	if len(commands) == 0 {
		sections = append(sections, f.explainCommand("defaults", "", commandFields.keys))
		names := f.format.names()
		commands, bulkheads, collapsers, routes = sortedKeys(names.commands), sortedKeys(names.bulkheads), sortedKeys(names.collapsers), f.Routes
		for _, route := range routes {
			commands = append(commands, route.Name)
		}
		commands = unique(commands)
		if _, ok := f.format.(*hystrix); ok { // only its bulkheads have defaults
			bulkheads = append(bulkheads, "", f.Command("", seawall.Config{}, seawall.Config{}).Bulkhead)
		}
	}
	for _, name := range commands {
		sections = append(sections, f.explainCommand("command "+name, name, commandFields.keys))
		if bulkhead := f.Command(name, seawall.Config{}, seawall.Config{}).Bulkhead; bulkhead != "" {
			bulkheads = append(bulkheads, bulkhead)
		}
	}
	for _, name := range collapsers {
		sections = append(sections, f.explainCommand("collapser "+name, name, []string{"batch_size", "batch_delay"}))
	}
	for _, name := range unique(bulkheads) {
		sections = append(sections, f.explainBulkhead(name))
	}
	for _, route := range routes {
		sections = append(sections, f.explainRoute(route))
	}
	return sections
}

func unique[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

func (f *File) explainCommand(title, name string, keys []string) Section {
	cfg, _ := f.Command(name, seawall.Config{}, seawall.Config{}).Resolve() // checked when the file was read
	section := Section{Title: title, Settings: make([]Setting, len(keys))}
	for i, key := range keys {
		from := f.format.commandOrigin(name, key)
		if key == "timeout" && len(from.places) == 0 && len(f.Routes) > 0 {
			cfg.Timeout, from.note = ProxyTimeout, "the proxy's default"
		}
		section.Settings[i] = Setting{key, cmp.Or(commandFields.byKey[key].Text(&cfg), "-"), from.describe(f.name)}
	}
	return section
}

func (f *File) explainBulkhead(name string) Section {
	size := f.Bulkhead(name, seawall.BulkheadConfig{}).Over(seawall.BulkheadConfig{Queue: seawall.Off})
	section := Section{Title: "bulkhead " + cmp.Or(name, "defaults")}
	for _, key := range bulkheadFields.keys {
		setting := Setting{key, "-", "left to the program"}
		if field := bulkheadFields.byKey[key]; !field.IsZero(&size) {
			setting = Setting{key, field.Text(&size), f.format.bulkheadOrigin(name, key).describe(f.name)}
		}
		section.Settings = append(section.Settings, setting)
	}
	return section
}
