package natsfleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/setting"
)

// A value in the bucket is one command's settings in YAML. Comments divide it into sections, one for each
// override, and give their notes and expiries. So an instance that does not know them still obeys the settings.
const (
	versionLine   = "version: 1\n"
	setPrefix     = "# seawall-set: " // begins a section
	notePrefix    = "# seawall-note: "
	expiresPrefix = "# seawall-expires: "
)

// encodeValue is "" if there are no settings. Ahead is how far the server's clock is ahead of ours.
func encodeValue(all seawall.Overrides, ahead time.Duration) (string, error) {
	stamp := func(t time.Time) string { return t.Add(ahead).UTC().Format(time.RFC3339Nano) + "\n" }
	// A reader that knows no sections takes the last expiry for them all, and must not keep a force too long.
	all = slices.SortedStableFunc(slices.Values(all), func(a, b seawall.Override) int { return b.Expires.Compare(a.Expires) })
	var sections string
	for _, o := range all {
		settings := maps.Collect(setting.Pairs(o.Config))
		if len(settings) == 0 {
			continue
		}
		body, err := yaml.Marshal(settings)
		if err != nil {
			return "", err
		}
		sections += setPrefix + stamp(cmp.Or(o.Set, time.Now())) + string(body)
		if o.Note != "" {
			sections += notePrefix + strconv.QuoteToASCII(o.Note) + "\n"
		}
		if !o.Expires.IsZero() {
			sections += expiresPrefix + stamp(o.Expires)
		}
	}
	if sections == "" {
		return "", nil
	}
	_, err := config.ParseCommand([]byte(versionLine + sections)) // or every instance would refuse it
	return versionLine + sections, err
}

// decodeEntry gives the overrides in an entry that have not expired, oldest first.
func decodeEntry(command string, e entry, ahead time.Duration) (all seawall.Overrides, _ error) {
	if e.value == "" {
		return nil, nil
	}
	cfg, err := config.ParseCommand([]byte(e.value))
	if err != nil {
		return nil, err
	}
	for i, text := range strings.Split("\n"+e.value, "\n"+setPrefix) {
		o := seawall.Override{Command: command, Config: cfg, Set: e.written.Add(-ahead), Fleet: true}
		if i > 0 { // the text before the first section keeps every setting that no section has
			_, o.Config = setting.Split(cfg, func(key string) bool { return strings.Contains(text, "\n"+key+":") })
			text = setPrefix + text
		}
		if err := readComments(text, &o, ahead); err != nil {
			return nil, err
		}
		all = all.With(o)
	}
	all = slices.DeleteFunc(all, func(o seawall.Override) bool { return o.Expired() || isEmpty(o) })
	slices.SortStableFunc(all, func(a, b seawall.Override) int { return a.Set.Compare(b.Set) })
	return all, validate(all)
}

func readComments(section string, o *seawall.Override, ahead time.Duration) (err error) {
	for line := range strings.Lines(section) {
		line = strings.TrimSpace(line)
		if text, ok := strings.CutPrefix(line, notePrefix); ok {
			if o.Note, err = strconv.Unquote(text); err != nil {
				o.Note = text
			}
		}
		for prefix, field := range map[string]*time.Time{setPrefix: &o.Set, expiresPrefix: &o.Expires} {
			if text, ok := strings.CutPrefix(line, prefix); ok {
				at, err := time.Parse(time.RFC3339, text)
				if err != nil {
					return fmt.Errorf("%.60q is not a time such as 2030-01-02T15:04:05Z", text)
				}
				*field = at.Add(-ahead)
			}
		}
	}
	return nil
}

func isEmpty(o seawall.Override) bool { return len(maps.Collect(setting.Pairs(o.Config))) == 0 }

// validate refuses what every instance would.
func validate(all seawall.Overrides) error {
	for _, o := range all {
		if err := o.Validate(); err != nil {
			return err
		}
	}
	return nil
}
