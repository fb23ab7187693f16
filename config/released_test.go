package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
)

// misread has the values that differ from the first release's, each of which is in the changelog.
var misread = map[string]map[string]string{
	"misread.yml": {
		"defaults timeout": "off", "command db/* timeout": "off", "command db/users timeout": "off", "command db/users attempts": "2",
	},
	"misread_spring.yml": {
		"defaults min_calls": "90", "defaults timeout": "9s", "defaults max_fallbacks": "8",
		"defaults isolation": "goroutine", "defaults max_concurrent": "off",
	},
	// The proxy's default has changed.
	"manual_route.yml": {"defaults timeout": "1m0s", "command users timeout": "1m0s"},
	"unusual.yml":      {"defaults timeout": "1m0s", "command ${SEAWALL_UNSET} timeout": "1m0s"},

	"misread_zuul.yml": {"defaults isolation": "inline", "defaults max_concurrent": "400"},
}

// Each .want file has the values that the first release's "seawall config FILE --profile prod" printed.
// Neither they nor the files beside them may be edited.
func TestFilesOfTheFirstReleaseOpenWhole(t *testing.T) {
	paths, err := filepath.Glob("testdata/released/*")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		if filepath.Ext(path) == ".want" {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			eng := seawall.New(nil)
			defer eng.Close()
			file, err := config.Load(path, &config.Options{Profiles: []string{"prod"}})
			require.NoError(t, err)
			require.NoError(t, eng.Reload(func() (seawall.Source, error) { return file, nil }))
			for _, name := range append(file.Commands(), "any other") {
				_, err := eng.Define(name, seawall.Config{})
				require.NoError(t, err)
			}

			got := map[string]string{}
			for _, section := range file.Explain() {
				for _, s := range section.Settings {
					got[section.Title+" "+s.Key] = s.Value
				}
			}
			for key, want := range releasedValues(t, strings.TrimSuffix(path, filepath.Ext(path))+".want") {
				if corrected, ok := misread[filepath.Base(path)][key]; ok {
					want = corrected
				}
				assert.Equal(t, want, got[key], key)
			}
		})
	}
}

func releasedValues(t *testing.T, path string) map[string]string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	values, title := map[string]string{}, ""
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), ": "); strings.HasPrefix(line, " ") {
			values[title+" "+key] = value
		} else {
			title = strings.TrimSpace(line)
		}
	}
	require.NotEmpty(t, values)
	return values
}

func TestFleetSettingsOfTheFirstReleaseOpenWhole(t *testing.T) {
	for text, want := range map[string]seawall.Config{
		"mode: forced_open\nversion: 1\n":                     {Mode: seawall.ForcedOpen},
		"mode: forced_closed\ntimeout: \"off\"\nversion: 1\n": {Mode: seawall.ForcedClosed, Timeout: seawall.Off},
		"version: 1\nmode: forced_open\ntimeout: 250ms\n":     {Mode: seawall.ForcedOpen, Timeout: 250 * ms},
		`{"mode": "disabled", "timeout": "50us", "sleep": 0}`: {Mode: seawall.Disabled, Timeout: ms / 20, Sleep: seawall.Zero},
	} {
		cfg, err := config.ParseCommand([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, cfg)
		eng := seawall.New(nil)
		assert.NoError(t, eng.Override("c", cfg))
		eng.Close()
	}
}

func TestARemovedSettingOpensWithAWarning(t *testing.T) {
	file := parse(t, "a.yml", "commands:\n  c:\n    learn_latency: off\n    sleep: 2ms\n")
	require.Len(t, file.Warnings, 1)
	assert.Contains(t, file.Warnings[0].Error(), "line 3: learn_latency is ignored")
	assert.Equal(t, 2*ms, settings(t, file, "c").Sleep)

	cfg, err := config.ParseCommand([]byte("version: 1\nlearn_latency: off\nsleep: 2ms\n"))
	require.NoError(t, err)
	assert.Equal(t, seawall.Config{Sleep: 2 * ms}, cfg)
}
