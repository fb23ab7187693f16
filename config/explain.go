package config

import (
	"cmp"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/hystrix"
	"github.com/seawall-go/seawall/config/internal/source"
)

// A Section is the resolved settings of one thing in a file.
type Section struct {
	// Title is "defaults", or a kind and a name, such as "command users".
	Title    string
	Settings []Setting
}

// A Setting is a value, spelled as in Seawall's YAML, and where it came from.
type Setting struct{ Key, Value, Origin string }

// at is the origin of a value that is set on that line of the main file.
func at(line int) source.Origin { return source.OriginOf(source.BuiltIn, source.Place{Line: line}) }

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
		names := f.format.Names()
		commands, bulkheads, collapsers, routes = source.SortedKeys(names.Commands), source.SortedKeys(names.Bulkheads), source.SortedKeys(names.Collapsers), f.Routes
		for _, route := range routes {
			commands = append(commands, route.Name)
		}
		commands = source.Unique(commands)
		if _, ok := f.format.(*hystrix.Settings); ok { // only its bulkheads have defaults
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
	for _, name := range source.Unique(bulkheads) {
		sections = append(sections, f.explainBulkhead(name))
	}
	for _, route := range routes {
		sections = append(sections, f.explainRoute(route))
	}
	return sections
}

func (f *File) explainCommand(title, name string, keys []string) Section {
	cfg, _ := f.Command(name, seawall.Config{}, seawall.Config{}).Resolve() // checked when the file was read
	section := Section{Title: title, Settings: make([]Setting, len(keys))}
	for i, key := range keys {
		from := f.format.CommandOrigin(name, key)
		if key == "timeout" && len(from.Places) == 0 && len(f.Routes) > 0 {
			cfg.Timeout, from.Note = ProxyTimeout, "the proxy's default"
		}
		section.Settings[i] = Setting{key, cmp.Or(commandFields.byKey[key].Text(&cfg), "-"), from.Describe(f.name)}
	}
	return section
}

func (f *File) explainBulkhead(name string) Section {
	size := f.Bulkhead(name, seawall.BulkheadConfig{}).Over(seawall.BulkheadConfig{Queue: seawall.Off})
	section := Section{Title: "bulkhead " + cmp.Or(name, "defaults")}
	for _, key := range bulkheadFields.keys {
		setting := Setting{key, "-", "left to the program"}
		if field := bulkheadFields.byKey[key]; !field.IsZero(&size) {
			setting = Setting{key, field.Text(&size), f.format.BulkheadOrigin(name, key).Describe(f.name)}
		}
		section.Settings = append(section.Settings, setting)
	}
	return section
}
