package setting_test

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/setting"
)

type sample struct {
	Group           string
	Policy          seawall.Policy
	Cache           seawall.Switch
	MinCalls        int
	HedgePercentile float64
	Sleep           time.Duration
	Trip            func() bool
	hidden          bool
}

func field(t *testing.T, key string) setting.Field[sample] {
	for _, f := range setting.Fields[sample]() {
		if f.Key == key {
			return f
		}
	}
	require.Fail(t, "no field has the key", key)
	return setting.Field[sample]{}
}

func TestEachKindReadsBackAsItIsWritten(t *testing.T) {
	for _, c := range []struct {
		key, text, written string
		want               sample
	}{
		{"group", " Off", " Off", sample{Group: " Off"}},
		{"policy", " Adaptive", "adaptive", sample{Policy: seawall.Adaptive}},
		{"cache", "No", "off", sample{Cache: seawall.Off}},
		{"cache", "true", "on", sample{Cache: seawall.On}},
		{"min_calls", "1_000", "1000", sample{MinCalls: 1000}},
		{"min_calls", "3.0", "3", sample{MinCalls: 3}},
		{"min_calls", "1e+06", "1000000", sample{MinCalls: 1e6}},
		{"min_calls", "0", "0", sample{MinCalls: seawall.Zero}},
		{"hedge_percentile", "99.9 %", "99.9", sample{HedgePercentile: 99.9}},
		{"hedge_percentile", "1e-7", "0.0000001", sample{HedgePercentile: 1e-7}},
		{"hedge_percentile", "OFF", "off", sample{HedgePercentile: seawall.Off}},
		{"hedge_percentile", "-0.0", "0", sample{HedgePercentile: seawall.Zero}},
		{"sleep", "1.5 s", "1.5s", sample{Sleep: 1500 * time.Millisecond}},
		{"sleep", "0", "0s", sample{Sleep: seawall.Zero}},
		{"trip", "custom", "", sample{}},
	} {
		var got sample
		require.NoError(t, field(t, c.key).ParseLayer(&got, c.text))
		assert.Equal(t, c.want, got, c.text)
		assert.Equal(t, c.written, field(t, c.key).Text(&got))
	}
}

func TestAZeroStaysZeroInResolvedSettings(t *testing.T) {
	got := sample{Sleep: time.Second}
	require.NoError(t, field(t, "sleep").Parse(&got, "0s"))
	assert.Zero(t, got.Sleep)
}

func TestOnlyExportedFieldsAreSettings(t *testing.T) {
	var texts []string
	for _, f := range setting.Fields[sample]() {
		texts = append(texts, f.Text(&sample{Trip: func() bool { return true }, hidden: true}))
	}
	assert.Equal(t, []string{"", "", "", "0", "0", "0s", "custom"}, texts)
}

func TestABadNumberIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"NaN": "not a number", "inf": "not a number", "1e999": "not a number", "99,9": "not a number",
		"-1": "negative", "-2": "negative", "false": "write off",
	} {
		assert.ErrorContains(t, field(t, "hedge_percentile").ParseLayer(new(sample), text), want, text)
	}
}

func TestPairsAreWhatALayerSets(t *testing.T) {
	layer := seawall.Config{Mode: seawall.ForcedOpen, Sleep: seawall.Zero, Rate: 0.5}
	assert.Equal(t, map[string]string{"mode": "forced_open", "sleep": "0s", "rate": "0.5"}, maps.Collect(setting.Pairs(layer)))
}
