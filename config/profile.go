package config

import (
	"fmt"
	"go/build/constraint"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/seawall-go/seawall/internal/suggest"
)

// Keys that make a document conditional. Spring Boot 2.4 replaced the first with the second.
const (
	legacyProfileKey = "spring.profiles"
	profileKey       = "spring.config.activate.onprofile"
	platformKey      = "spring.config.activate.oncloudplatform"
)

// spring gathers a document's own settings for Spring. Keys are in their plain spelling, and the items
// of a list are joined by commas, which means the same.
func (d document) spring() scope {
	items, s := map[string][]string{}, scope{}
	for _, p := range d {
		if !strings.HasPrefix(p.key, "spring.") {
			continue
		}
		key, _, listed := strings.Cut(p.key, "[")
		if key = suggest.Plain(key); !listed {
			items[key] = nil
		}
		items[key], s[key] = append(items[key], p.value), p
	}
	for key, p := range s {
		s[key] = property{key, strings.TrimSpace(strings.Join(items[key], ",")), p.line}
	}
	return s
}

func (d document) hasHystrix() bool {
	return slices.ContainsFunc(d, func(p property) bool { return strings.HasPrefix(p.key, hystrixPrefix) })
}

// profiles decides which documents apply.
type profiles struct {
	*report
	values   scope // what the unconditional documents set
	settings scope // the same, for Spring itself
	active   map[string]bool
	asked    map[string]bool // those that some document's condition names
}

// choose returns the documents that apply, in order.
func (r *report) choose(documents []document, chosen []string) (applying []document) {
	p := &profiles{report: r, active: map[string]bool{}, asked: map[string]bool{}}
	var always document
	settings := make([]scope, len(documents))
	for i, d := range documents {
		if settings[i] = d.spring(); condition(settings[i]).value == "" {
			always = append(always, d...)
		}
	}
	p.values, p.settings = newScope(always), always.spring()

	switch fromEnv := os.Getenv("SPRING_PROFILES_ACTIVE"); {
	case len(chosen) > 0:
		p.activate(property{value: strings.Join(chosen, ",")})
	case fromEnv != "":
		p.activate(property{value: fromEnv})
	default:
		p.activate(p.settings["spring.profiles.active"])
	}
	if p.activate(p.settings["spring.profiles.include"]); len(p.active) == 0 {
		p.activate(p.settings["spring.profiles.default"])
	}
	if len(p.active) == 0 {
		p.activate(property{value: "default"})
	}

	for i, d := range documents {
		if p.applies(d, settings[i]) {
			applying = append(applying, d)
			p.activate(settings[i]["spring.profiles.include"])
		}
	}
	for _, name := range chosen {
		if !p.asked[name] && p.settings[groupKey(name)].value == "" && !strings.Contains(name, ",") {
			r.warn(0, "no document is for the profile %q", name)
		}
	}
	return applying
}

func condition(settings scope) property {
	if p := settings[profileKey]; p.value != "" {
		return p
	}
	return settings[legacyProfileKey]
}

func groupKey(profile string) string { return "spring.profiles.group." + suggest.Plain(profile) }

// activate adds the profiles that list names, and those in their groups.
func (p *profiles) activate(list property) {
	text, err := p.values.expand(list.value)
	if err != nil {
		p.warn(list.line, "this chooses no profile: %v", err)
		return
	}
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); name != "" && !p.active[name] {
			p.active[name] = true
			p.activate(p.settings[groupKey(name)])
		}
	}
}

func (p *profiles) applies(d document, settings scope) bool {
	if platform := settings[platformKey]; platform.value != "" {
		if d.hasHystrix() {
			p.warn(platform.line, "this document is skipped, because Seawall does not detect cloud platforms")
		}
		return false
	}
	list := condition(settings)
	if list.value == "" {
		return true
	}
	holds, err := p.anyHolds(list.value)
	if err != nil && d.hasHystrix() {
		p.fail(list.line, "%v", err)
	}
	return holds
}

var profileName = regexp.MustCompile(`[^\s!&|()]+`)

// anyHolds evaluates a list of expressions such as "prod & !eu". With each name replaced by its truth,
// and the operators doubled, one is a Go build constraint.
func (p *profiles) anyHolds(list string) (holds bool, err error) {
	if list, err = p.values.expand(list); err != nil {
		return false, err
	}
	for text := range strings.SplitSeq(list, ",") {
		truths := profileName.ReplaceAllStringFunc(text, func(name string) string {
			p.asked[name] = true
			return strconv.FormatBool(p.active[name])
		})
		expression, err := constraint.Parse("//go:build " + strings.ReplaceAll(strings.ReplaceAll(truths, "&", "&&"), "|", "||"))
		if err != nil {
			return false, fmt.Errorf("%.60q is not a profile, or an expression of profiles with !, & and |", text)
		}
		holds = holds || expression.Eval(func(truth string) bool { return truth == "true" })
	}
	return holds, nil
}
