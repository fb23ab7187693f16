package hystrix

import (
	"fmt"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/setting"
)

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
		*to, err = text, source.CheckName(text)
	case *seawall.Switch:
		*to, err = parseFlag(text)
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

// parseFlag reads a boolean as Archaius does.
func parseFlag(text string) (seawall.Switch, error) {
	switch strings.ToLower(text) {
	case "t", "y":
		return seawall.On, nil
	case "f", "n":
		return seawall.Off, nil
	default:
		return setting.ParseSwitch[seawall.Switch](text)
	}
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
