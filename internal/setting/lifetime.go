package setting

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
)

var (
	unitWords = strings.NewReplacer(" ", "",
		"days", "d", "day", "d", "hours", "h", "hour", "h", "hrs", "h", "hr", "h",
		"minutes", "m", "minute", "m", "mins", "m", "min", "m", "seconds", "s", "second", "s", "secs", "s", "sec", "s")
	leadingDays = regexp.MustCompile(`^([\d.]+)d`)
)

// ParseLifetime reads how long an override lasts. Beside Go's units it takes days, and words such as "1 min".
func ParseLifetime(text string) (time.Duration, error) {
	d, err := time.ParseDuration(leadingDays.ReplaceAllStringFunc(unitWords.Replace(strings.ToLower(text)), func(days string) string {
		n, err := strconv.ParseFloat(strings.TrimSuffix(days, "d"), 64)
		if err != nil {
			return days
		}
		return strconv.FormatFloat(24*n, 'f', -1, 64) + "h"
	}))
	if err != nil || d <= 0 || d > limit.MaxDuration {
		return 0, fmt.Errorf("%.60q is not a duration with a unit, such as 90s, 10 min or 1d, over 0s and at most a year", text)
	}
	return d, nil
}
