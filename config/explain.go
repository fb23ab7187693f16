package config

import (
	"cmp"
	"fmt"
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

// An origin is the lines of the file that decide a value or, if there are none, a note on what does.
type origin struct {
	lines []int
	note  string
}

// at is the origin of a value set on that line, or with 0 of a built-in one.
func at(line int) origin {
	if line == 0 {
		return origin{note: "built-in default"}
	}
	return origin{lines: []int{line}}
}

func (o origin) line() int {
	if len(o.lines) == 0 {
		return 0
	}
	return o.lines[0]
}

func (o origin) describe(file string) string {
	places := make([]string, len(o.lines))
	for i, line := range o.lines {
		places[i] = file + ":" + strconv.Itoa(line)
	}
	return cmp.Or(strings.Join(places, ", "), o.note)
}

// Explain resolves the named commands and their bulkheads, as they would be with no settings from code.
// With no names it resolves everything in the file. A file with routes is taken to be the proxy's.
func (f *File) Explain(commands ...string) []Section {
	var sections []Section
	listed, routes := names{commands: commands}, []Route(nil)
	if len(commands) == 0 {
		sections = append(sections, f.explainCommand("defaults", "", commandFields.keys))
		listed, routes = f.format.names(), f.Routes
		for _, route := range routes {
			listed.commands = append(listed.commands, route.Name)
		}
		listed.commands = unique(listed.commands)
	}
	for _, name := range listed.commands {
		sections = append(sections, f.explainCommand("command "+name, name, commandFields.keys))
		if bulkhead := f.Command(name, seawall.Config{}, seawall.Config{}).Bulkhead; bulkhead != "" {
			listed.bulkheads = append(listed.bulkheads, bulkhead)
		}
	}
	for _, name := range listed.collapsers {
		sections = append(sections, f.explainCommand("collapser "+name, name, []string{"batch_size", "batch_delay"}))
	}
	for _, name := range unique(listed.bulkheads) {
		sections = append(sections, f.explainBulkhead(name))
	}
	for _, route := range routes {
		sections = append(sections, f.explainRoute(route))
	}
	return sections
}

func unique(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

func (f *File) explainCommand(title, name string, keys []string) Section {
	cfg, _ := f.Command(name, seawall.Config{}, seawall.Config{}).Resolve() // checked when the file was read
	section := Section{Title: title, Settings: make([]Setting, len(keys))}
	for i, key := range keys {
		from := f.format.commandOrigin(name, key)
		if key == "timeout" && from.line() == 0 && len(f.Routes) > 0 {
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

func (f *File) explainRoute(route Route) Section {
	from, fallback := at(route.line).describe(f.name), "-"
	if route.Fallback != nil {
		fallback = fmt.Sprintf("status %d, %d bytes", route.Fallback.Status, len(route.Fallback.Body))
	}
	upstream := *route.Upstream
	upstream.User, upstream.RawQuery = nil, "" // either may be a secret
	return Section{"route " + route.Name, []Setting{
		{"host", cmp.Or(route.Host, "-"), from},
		{"prefix", route.Prefix, from},
		{"strip_prefix", strconv.FormatBool(route.StripPrefix), from},
		{"upstream", upstream.String(), from},
		{"fallback", fallback, from},
	}}
}
