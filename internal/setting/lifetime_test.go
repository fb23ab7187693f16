package setting_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/internal/setting"
)

func TestALifetimeIsReadAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1 min": time.Minute, "1d": 24 * time.Hour, "1.5 Days": 36 * time.Hour, "1d 2h 5 mins": 26*time.Hour + 5*time.Minute,
		"250ms": 250 * time.Millisecond, "2 hours": 2 * time.Hour,
		"": 0, "10": 0, "0s": 0, "-1d": 0, "400d": 0, "1..d": 0, "1 month": 0,
	} {
		got, err := setting.ParseLifetime(text)
		assert.Equal(t, want, got, text)
		assert.Equal(t, want == 0, err != nil, text)
	}
}
