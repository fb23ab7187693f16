package config

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/setting"
	"github.com/seawall-go/seawall/internal/suggest"
)

const hystrixPrefix = "hystrix."

// A kind is one of the three things that Hystrix configures.
type kind struct {
	prefix string
	table  []knownProperty
	family *family
}

func (r *report) readHystrix(all []document, profiles []string) *File {
	h := new(hystrix)
	kinds := []kind{
		{"hystrix.command", commandProperties, &h.commands},
		{"hystrix.threadpool", poolProperties, &h.pools},
		{"hystrix.collapser", collapserProperties, &h.collapsers},
	}
	documents := r.choose(all, profiles)
	values, found := newScope(documents...), false
	for _, d := range documents {
		for _, p := range d {
			if !strings.EqualFold(p.key[:min(len(p.key), len(hystrixPrefix))], hystrixPrefix) {
				continue
			}
			found = true
			if last := values[p.key]; last == p {
				r.readProperty(kinds, p, values)
			} else if last.value != p.value && last.line <= d[len(d)-1].line {
				r.warn(p.line, "%.300s is ignored, because line %d sets it again", p.key, last.line)
			}
		}
	}
	if !found {
		r.warn(0, "no hystrix.* key applies, so every command gets Hystrix's defaults")
	}
	return &File{format: h, blank: !found}
}

func (r *report) readProperty(kinds []kind, p property, values scope) {
	k, name, known := match(kinds, p.key)
	switch {
	case known == nil:
		r.warn(p.line, "%.300q is ignored: %v", p.key, lazy(func() string { return adviseHystrix(kinds, p) }))
		return
	case known.ignored != "":
		r.warn(p.line, "%.300s is ignored: %s", p.key, known.ignored)
		return
	}
	l, err := k.family.layer(name)
	text := ""
	if err == nil {
		text, err = values.expand(p.value)
	}
	if text = unquote(strings.TrimSpace(text)); err == nil && text == "" {
		r.warn(p.line, "%.300s is ignored: it has no value", p.key)
		return
	}
	if err == nil {
		l.lines[known.name], err = p.line, l.settings.set(known, text)
	}
	if err != nil {
		r.fail(p.line, "%.300s: %v", p.key, err)
		return
	}
	if interval := &l.settings.SnapshotInterval; *interval != 0 && *interval < limit.MinInterval {
		*interval = limit.MinInterval
		r.warn(p.line, "%.300s is raised to %v: a circuit opens without waiting for a snapshot", p.key, *interval)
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
		if suggest.Nearest(parts[1], []string{k.prefix[len(hystrixPrefix):]}) == "" {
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

func (f *family) layer(name string) (*layer[terms], error) {
	l := f.named[name]
	if name == "default" {
		l = &f.defaults
	}
	if l == nil {
		if err := checkName(name); err != nil {
			return nil, err
		}
		if l = new(layer[terms]); f.named == nil {
			f.named = map[string]*layer[terms]{}
		}
		f.named[name] = l
	}
	if l.lines == nil {
		l.lines = map[string]int{}
	}
	return l, nil
}

func unquote(text string) string {
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return strings.TrimSpace(text[1 : n-1])
	}
	return text
}

// set parses text as Hystrix spells a value.
func (t *terms) set(known *knownProperty, text string) (err error) {
	if strings.Contains(text, " #") {
		return fmt.Errorf("%.60q has a comment in it, which must be on a line of its own", text)
	}
	var n int64
	switch to := known.field(t).(type) {
	case *string:
		*to, err = text, checkName(text)
	case *seawall.Switch:
		*to, err = parseSwitch(text)
	case *seawall.Isolation:
		*to, err = parseStrategy(text)
	case *time.Duration:
		n, err = parseNatural(text)
		*to = time.Duration(literal(n * int64(time.Millisecond)))
	case *int:
		n, err = parseNatural(text)
		*to = int(literal(n))
		if to == &t.queueSize && n < 0 || to == &t.ErrorPercent && n > 100 { // no queue; a rule never met
			*to, err = seawall.Off, nil
		}
	}
	return err
}

func parseNatural(text string) (int64, error) {
	n, err := setting.ParseCount(text)
	if n < 0 {
		err = fmt.Errorf("%d is negative", n)
	}
	return n, err
}

func parseStrategy(text string) (seawall.Isolation, error) {
	switch strings.ToUpper(text) {
	case "THREAD":
		return seawall.Goroutine, nil
	case "SEMAPHORE":
		return seawall.Inline, nil
	default:
		return 0, fmt.Errorf("%.60q is not THREAD or SEMAPHORE", text)
	}
}

// literal is how a Config says exactly n.
func literal(n int64) int64 {
	if n == 0 {
		return seawall.Zero
	}
	return n
}
