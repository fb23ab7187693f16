// Package source has what the readers of every config format share: text and YAML within limits, placeholders,
// where a value came from, and a report of the problems in a file.
package source

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/seawall-go/seawall"
)

// A Format is the settings of one kind of file, and where each came from.
type Format interface {
	seawall.Source
	Names() Names
	// The name "" stands for any that the file does not mention. Keys are those of our YAML.
	CommandOrigin(name, key string) Origin
	BulkheadOrigin(name, key string) Origin
}

// Names are those that a file has entries for, each with where it first appears.
type Names struct{ Commands, Bulkheads, Collapsers map[string]Place }

// A Layer is what a file says about one thing.
type Layer[T any] struct {
	Settings T
	Start    Place
	Places   map[string]Place // by key
}

// Starts gives the place where each layer begins.
func Starts[T any](layers map[string]*Layer[T]) map[string]Place {
	places := make(map[string]Place, len(layers))
	for name, l := range layers {
		places[name] = l.Start
	}
	return places
}

// An Origin is the lines that decide a value or, if there are none, a note on what does.
type Origin struct {
	Places []Place
	Note   string
}

// OriginOf leaves out the places that are nowhere.
func OriginOf(note string, places ...Place) Origin {
	return Origin{slices.DeleteFunc(places, func(p Place) bool { return p.Line == 0 }), note}
}

// BuiltIn is the note on a value that nothing sets.
const BuiltIn = "built-in default"

// First is the first of the places, or nowhere.
func (o Origin) First() Place {
	if len(o.Places) == 0 {
		return Place{}
	}
	return o.Places[0]
}

// Describe lists the places, such as "a.yml:3", or else gives the note.
func (o Origin) Describe(mainFile string) string {
	places := make([]string, len(o.Places))
	for i, p := range o.Places {
		places[i] = cmp.Or(p.File, mainFile) + ":" + strconv.Itoa(p.Line)
	}
	return cmp.Or(strings.Join(places, ", "), o.Note)
}

// SortedKeys lists a map's keys in order.
func SortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// Unique sorts items, and removes those that repeat.
func Unique[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
