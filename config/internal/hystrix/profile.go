package hystrix

import (
	"cmp"
	"fmt"
	"go/build/constraint"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/seawall-go/seawall/internal/suggest"
)

// profiles decides which documents apply, and in which order, as Spring Boot does.
type profiles struct {
	*report
	folder *folder
	// legacy is whether the file is for Spring Boot 2.3 or earlier.
	legacy bool
	// values and settings are what the main file sets whatever the profile.
	values   *scope
	settings map[string]property

	documents []*document            // the main file's, and then each active profile's files'
	byProfile map[string][]*document // those that are in a profile's files, or name it in their condition
	active    map[string]int         // each profile's position in the order of activation, from 1
	asked     map[string]bool        // the profiles that some condition names, even within an expression
}

// choose returns the documents that apply, with the lowest precedence first, and those that do not.
func (r *report) choose(main []*document, chosen []string, folder *folder) (applying, skipped []*document) {
	p := &profiles{
		report: r, folder: folder, legacy: isLegacy(main), settings: map[string]property{},
		byProfile: map[string][]*document{}, active: map[string]int{}, asked: map[string]bool{},
	}
	always := slices.DeleteFunc(slices.Clone(main), func(d *document) bool { return d.condition().value != "" })
	for _, d := range always {
		first := p.settings[activeKey]
		if maps.Copy(p.settings, d.spring()); p.legacy && first.value != "" {
			p.settings[activeKey] = first
		}
	}
	p.values = newScope(always)
	p.add(main)

	p.activate(property{value: os.Getenv("SPRING_PROFILES_INCLUDE")})
	for _, d := range always {
		p.activate(d.spring()[includeKey])
	}
	p.activate(p.setting(activeKey, cmp.Or(strings.Join(chosen, ","), os.Getenv("SPRING_PROFILES_ACTIVE"))))
	byDefault := len(p.active) == 0
	if byDefault {
		p.activate(p.setting(defaultKey, os.Getenv("SPRING_PROFILES_DEFAULT")))
	}
	if len(p.active) == 0 {
		p.activate(property{value: "default"})
	}

	for i := 0; i < len(p.documents); i++ { //nolint:intrange // it grows if a document includes a profile
		d := p.documents[i]
		if !p.applies(d) {
			skipped = append(skipped, d)
			continue
		}
		applying = append(applying, d)
		p.activate(d.spring()[includeKey])
		if late := d.spring()[activeKey]; byDefault && late.value != "" && (d.file != "" || d.condition().value != "") {
			r.WarnAt(late.place(), "spring.profiles.active is ignored in a profile's own file or document")
		}
	}
	for _, name := range chosen {
		if !p.asked[name] && p.byProfile[name] == nil && p.group(name).value == "" && !strings.Contains(name, ",") {
			r.Warn(0, "no document is for the profile %q", name)
		}
	}
	return p.inOrder(applying), skipped
}

// isLegacy reports whether the documents use the old key for profiles, and nothing that came after it.
func isLegacy(documents []*document) (legacy bool) {
	newer := false
	for _, d := range documents {
		for key, p := range d.spring() {
			if key == "spring.config.uselegacyprocessing" && strings.EqualFold(p.value, "true") {
				return true
			}
			legacy = legacy || key == legacyProfileKey && p.value != ""
			newer = newer || key == profileKey || key == platformKey || key == "spring.config.import" || strings.HasPrefix(key, groupPrefix)
		}
	}
	return legacy && !newer
}

// setting is the main file's value for key, unless there is one from outside.
func (p *profiles) setting(key, outside string) property {
	if outside != "" {
		return property{value: outside}
	}
	return p.settings[key]
}

func (p *profiles) group(name string) property { return p.settings[groupPrefix+suggest.Plain(name)] }

func (p *profiles) add(documents []*document) {
	p.documents = append(p.documents, documents...)
	for _, d := range documents {
		names := p.named(d)
		if d.profile != "" && d.condition().value == "" {
			names = []string{d.profile}
		}
		for _, name := range names {
			p.byProfile[name] = append(p.byProfile[name], d)
		}
	}
}

// named returns the items of a document's condition. Those that are expressions match no profile's name.
func (p *profiles) named(d *document) []string {
	text, _ := p.values.expand(d.condition().value) // applies reports the error
	return splitList(text)
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// activate adds the profiles in list. Each is followed by those in its group, and those that it includes.
func (p *profiles) activate(list property) {
	text, err := p.values.expand(list.value)
	if err != nil {
		p.WarnAt(list.place(), "this chooses no profile: %v", err)
		return
	}
	for _, name := range splitList(text) {
		if p.active[name] != 0 {
			continue
		}
		p.active[name] = len(p.active) + 1
		p.add(p.folder.profile(p.report, name))
		p.activate(p.group(name))
		for _, d := range p.byProfile[name] {
			if d.spring()[platformKey].value == "" {
				p.activate(d.spring()[includeKey])
			}
		}
	}
}

// inOrder sorts documents by precedence. Since Spring Boot 2.4 that is the order in which they were read.
// Before, it was that of their profiles.
func (p *profiles) inOrder(documents []*document) []*document {
	if !p.legacy {
		return documents
	}
	ranks := make(map[*document][]int, len(documents))
	for i, d := range documents {
		profile := p.active[d.profile]
		for _, name := range p.named(d) {
			profile = max(profile, p.active[name])
		}
		switch conditional := d.condition().value != ""; {
		case profile == 0 && conditional: // an expression, such as "!prod"; among these the first wins
			ranks[d] = []int{0, 1, -i}
		case d.file == "":
			ranks[d] = []int{profile, 0, i}
		case conditional:
			ranks[d] = []int{profile, 1, i}
		default:
			ranks[d] = []int{profile, 2, i}
		}
	}
	slices.SortFunc(documents, func(a, b *document) int { return slices.Compare(ranks[a], ranks[b]) })
	return documents
}

func (p *profiles) applies(d *document) bool {
	if platform := d.spring()[platformKey]; platform.value != "" {
		if d.hasHystrix() {
			p.WarnAt(platform.place(), "this document is skipped, because Seawall does not detect cloud platforms")
		}
		return false
	}
	list := d.condition()
	if list.value == "" {
		return true
	}
	holds, err := p.anyHolds(list.value)
	if err != nil && d.hasHystrix() {
		p.FailAt(list.place(), "%v", err)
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
			return strconv.FormatBool(p.active[name] != 0)
		})
		expression, err := constraint.Parse("//go:build " + strings.ReplaceAll(strings.ReplaceAll(truths, "&", "&&"), "|", "||"))
		if err != nil {
			return false, fmt.Errorf("%.60q is not a profile, or an expression of profiles with !, & and |", text)
		}
		holds = holds || expression.Eval(func(truth string) bool { return truth == "true" })
	}
	return holds, nil
}
