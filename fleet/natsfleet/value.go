package natsfleet

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/setting"
)

// A value in the bucket is one command's settings in YAML. Its note and expiry are in comments, so that an
// instance which does not know them still obeys the settings.
const (
	versionLine   = "version: 1\n"
	notePrefix    = "# seawall-note: "
	expiresPrefix = "# seawall-expires: "
)

// encodeValue is "" for an override with no settings. Ahead is how far the server's clock is ahead of ours.
func encodeValue(o seawall.Override, ahead time.Duration) (string, error) {
	settings := maps.Collect(setting.Pairs(o.Config))
	if len(settings) == 0 {
		return "", nil
	}
	body, err := yaml.Marshal(settings)
	if err != nil {
		return "", err
	}
	value := versionLine + string(body)
	if o.Note != "" {
		value += notePrefix + strconv.QuoteToASCII(o.Note) + "\n"
	}
	if !o.Expires.IsZero() {
		value += expiresPrefix + o.Expires.Add(ahead).UTC().Format(time.RFC3339Nano) + "\n"
	}
	_, err = config.ParseCommand([]byte(value)) // or every instance would refuse it
	return value, err
}

// decodeEntry gives the override that an entry holds, which may have expired. One that is deleted has only a name.
func decodeEntry(key string, e entry, ahead time.Duration) (o seawall.Override, err error) {
	o.Fleet = true
	if o.Command, err = commandOf(key); err != nil || e.value == "" {
		return o, err
	}
	o.Set = e.written.Add(-ahead)
	for line := range strings.Lines(e.value) {
		line = strings.TrimSpace(line)
		if text, ok := strings.CutPrefix(line, notePrefix); ok {
			if o.Note, err = strconv.Unquote(text); err != nil {
				o.Note = text
			}
		}
		if text, ok := strings.CutPrefix(line, expiresPrefix); ok {
			at, err := time.Parse(time.RFC3339, text)
			if err != nil {
				return o, fmt.Errorf("the expiry %.60q is not a time such as 2030-01-02T15:04:05Z", text)
			}
			o.Expires = at.Add(-ahead)
		}
	}
	o.Config, err = config.ParseCommand([]byte(e.value))
	return o, err
}

func hasExpired(o seawall.Override) bool { return !o.Expires.IsZero() && !time.Now().Before(o.Expires) }
