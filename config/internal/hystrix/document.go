package hystrix

import (
	"iter"
	"slices"
	"strings"

	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/suggest"
)

// Spring's own keys, in their plain spelling.
const (
	legacyProfileKey = "spring.profiles" // Spring Boot 2.4 replaced it with profileKey
	profileKey       = "spring.config.activate.onprofile"
	platformKey      = "spring.config.activate.oncloudplatform"
	activeKey        = "spring.profiles.active"
	includeKey       = "spring.profiles.include"
	defaultKey       = "spring.profiles.default"
	groupPrefix      = "spring.profiles.group."
)

// A property is one value in a Java configuration, under its full dotted key.
type property struct {
	key, value string
	line       int
	document   *document
}

func (p property) place() source.Place {
	if p.document == nil { // it is from a flag or the environment
		return source.Place{}
	}
	return source.Place{File: p.document.file, Line: p.line}
}

// A document is a part of such a configuration that profiles switch on or off as one.
type document struct {
	properties []property
	// file and profile are "" in the main file, and otherwise say which profile file it is in.
	file, profile string
	settings      map[string]property // see spring
}

func (d *document) set(key, value string, line int) {
	d.properties = append(d.properties, property{key, value, line, d})
}

// spring gathers the document's settings for Spring itself, by plain key. The items of a list are joined
// by commas, which means the same.
func (d *document) spring() map[string]property {
	if d.settings != nil {
		return d.settings
	}
	items := map[string][]string{}
	d.settings = map[string]property{}
	for _, p := range d.properties {
		if !strings.HasPrefix(p.key, "spring.") {
			continue
		}
		key, _, listed := strings.Cut(p.key, "[")
		if key = suggest.Plain(key); !listed {
			items[key] = nil
		}
		items[key], d.settings[key] = append(items[key], p.value), p
	}
	for key, p := range d.settings {
		d.settings[key] = property{key, strings.TrimSpace(strings.Join(items[key], ",")), p.line, d}
	}
	return d.settings
}

// condition is the list of profiles that the document is for. Its value is "" if there is none.
func (d *document) condition() property {
	if p := d.spring()[profileKey]; p.value != "" {
		return p
	}
	return d.spring()[legacyProfileKey]
}

func (d *document) hasHystrix() bool {
	return slices.ContainsFunc(d.properties, func(p property) bool { return strings.HasPrefix(p.key, Prefix) })
}

func allProperties(documents []*document) iter.Seq[property] {
	return func(yield func(property) bool) {
		for _, d := range documents {
			for _, p := range d.properties {
				if !yield(p) {
					return
				}
			}
		}
	}
}
