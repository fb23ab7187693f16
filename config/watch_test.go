package config_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/config"
)

// A watched is an engine that follows a file.
type watched struct {
	*seawall.Engine
	t       *testing.T
	path    string
	log     bytes.Buffer
	watcher *config.Watcher
}

func watch(t *testing.T, name, text string, options *config.Options) *watched {
	w := &watched{t: t, path: filepath.Join(t.TempDir(), name)}
	w.Engine = seawall.New(&seawall.Options{
		Logger: slog.New(slog.NewTextHandler(&w.log, nil)), Bulkheads: map[string]seawall.BulkheadConfig{"coded": {MaxConcurrent: 1}},
	})
	t.Cleanup(w.Close)
	require.NoError(t, os.WriteFile(w.path, []byte(text), 0o600))
	watcher, err := config.Watch(w.Engine, w.path, options)
	require.NoError(t, err)
	t.Cleanup(watcher.Close)
	w.watcher = watcher
	return w
}

// save writes the file in place, and returns the error of the latest reload a second later.
func (w *watched) save(text string) error {
	require.NoError(w.t, os.WriteFile(w.path, []byte(text), 0o600))
	time.Sleep(time.Second)
	synctest.Wait()
	return w.Stats().Reloads.Err
}

func TestAReloadKeepsStateAndABadFileKeepsTheSettings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, "a.yml", "defaults: {min_calls: 1, timeout: 2s}\n", nil)
		cmd := w.MustDefine("c", seawall.Config{})
		require.Error(t, cmd.Run(t.Context(), func(context.Context) error { return errors.New("down") }))
		require.NoError(t, w.save("defaults: {timeout: 3s, bulkhead: coded}\n"))
		assert.Equal(t, breaker.Open, cmd.State())
		assert.Equal(t, 20, cmd.Settings().MinCalls)

		bad := map[string]string{
			"version: 1\n":              "all its settings are gone",
			"":                          "empty",
			"# defaults: {}\n":          "only comments",
			"defaults: {timeout: 4s,\n": "line",
			"defaults:\n  timeout: 4m":  "half-written",
			"defaults: {timeout: 4s}\ncommands: {later: {probes: 0}}\n":      "line 2: probes",
			"defaults: {timeout: 4s}\ncommands: {later: {bulkhead: typo}}\n": `line 2: bulkhead "typo"`,
		}
		for text, want := range bad {
			assert.ErrorContains(t, w.save(text), want)
			assert.Equal(t, 3*time.Second, cmd.Settings().Timeout)
		}
		assert.Equal(t, len(bad), bytes.Count(w.log.Bytes(), []byte("config refused")))

		require.NoError(t, w.save("defaults: {timeout: 5s}\n"))
		assert.Equal(t, 5*time.Second, cmd.Settings().Timeout)
		assert.EqualValues(t, []uint64{3, uint64(len(bad))}, []uint64{w.Stats().Reloads.Applied, w.Stats().Reloads.Refused})
	})
}

func TestAWriteThatStallsAtAnyByteChangesNothing(t *testing.T) {
	for name, text := range samples(t) {
		synctest.Test(t, func(t *testing.T) {
			w := watch(t, name, text, nil)
			edited := "# Edited." + text[1:]
			for cut := range len(edited) - 1 {
				_ = w.save(edited[:cut])
				require.EqualValues(t, 1, w.Stats().Reloads.Applied, edited[:cut])
			}
			require.NoError(t, w.save(edited))
			assert.EqualValues(t, 2, w.Stats().Reloads.Applied)
		})
	}
}

func TestPrepareCommitsOnlyWhatTheEngineAccepts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		committed := make(chan string, 10)
		w := watch(t, "a.yml", "routes: [{name: first, upstream: 'http://h'}]\n", &config.Options{
			Prepare: func(f *config.File) (func(), error) {
				if len(f.Routes) == 0 {
					return nil, errors.New("no routes")
				}
				return func() { committed <- f.Routes[0].Name }, nil
			},
		})
		w.MustDefine("c", seawall.Config{Buckets: 1000})
		assert.ErrorContains(t, w.save("defaults: {}\n"), "no routes")
		assert.ErrorContains(t, w.save("routes: [{name: second, upstream: 'http://h'}]\ndefaults: {window: 100ms}\n"), "1000 buckets")
		assert.NoError(t, w.save("routes: [{name: third, upstream: 'http://h'}]\n"))
		assert.Equal(t, []string{"first", "third"}, []string{<-committed, <-committed})
	})
}

func TestWatchFailsOnABadFileAndLogsWarnings(t *testing.T) {
	w := watch(t, "a.properties", "hystrix.shareSecurityContext=true\n", nil)
	assert.Contains(t, w.log.String(), "shareSecurityContext")
	_, err := config.Watch(w.Engine, w.path+".absent", nil)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestTheNewestSettingsReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, "a.yml", "defaults: {timeout: 2s}\n", nil)
		cmd := w.MustDefine("c", seawall.Config{})
		require.NoError(t, w.save("defaults: {rate: 0.5, burst: 3, hedge: 20ms, hedge_percentile: 99.9, window_calls: 50, count_local: on}\n"))
		s := cmd.Settings()
		assert.Equal(t, []any{0.5, 3, 20 * ms, 99.9, 50, seawall.On},
			[]any{s.Rate, s.Burst, s.Hedge, s.HedgePercentile, s.WindowCalls, s.CountLocal})
	})
}

func TestProfileFilesAreWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, "application.yml", documents("T: 500\nspring.profiles.active: prod"), nil)
		cmd, main := w.MustDefine("c", seawall.Config{}), w.path
		saveAs := func(name, text string) error {
			w.path = filepath.Join(filepath.Dir(main), name)
			return w.save(text)
		}
		require.NoError(t, saveAs("application-prod.yml", documents("T: 9000")))
		assert.Equal(t, 9000*ms, cmd.Settings().Timeout)
		for _, bad := range []string{documents("T: soon"), "", timeout + ": 80"} {
			assert.ErrorContains(t, saveAs("application-prod.yml", bad), "application-prod.yml")
			assert.Equal(t, 9000*ms, cmd.Settings().Timeout)
		}
		require.NoError(t, saveAs("application-prod.yml", documents("T: 8000")))
		assert.Equal(t, 8000*ms, cmd.Settings().Timeout)

		require.NoError(t, saveAs("application-test.yml", documents("T: 7000")))
		require.NoError(t, saveAs("application.yml", documents("T: 500\nspring.profiles.active: test")))
		assert.Equal(t, 7000*ms, cmd.Settings().Timeout)

		require.NoError(t, os.Remove(filepath.Join(filepath.Dir(main), "application-test.yml")))
		time.Sleep(time.Second)
		assert.Equal(t, 7000*ms, cmd.Settings().Timeout, "it may be about to come back")
		time.Sleep(3 * time.Second)
		assert.Equal(t, 500*ms, cmd.Settings().Timeout)
	})
}

func TestAFileThatLosesItsEndIsAppliedWithAWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, "a.yml", "defaults:\n  probes: 2\n  sleep: 1s\n  timeout: 2s\n", nil)
		for warnings, text := range []string{"defaults:\n  probes: 2\n  timeout: 2s\n", "defaults:\n  probes: 2\n"} {
			require.NoError(t, w.save(text))
			time.Sleep(3 * time.Second)
			synctest.Wait()
			assert.Equal(t, warnings, bytes.Count(w.log.Bytes(), []byte("lost its last lines")))
		}
		assert.EqualValues(t, 3, w.Stats().Reloads.Applied)
	})
}

func TestReloadAppliesTheFileAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, "a.yml", "defaults:\n  probes: 2\n  timeout: 2s\n", nil)
		cmd := w.MustDefine("c", seawall.Config{})
		require.NoError(t, os.WriteFile(w.path, []byte("defaults:\n  timeout: 3s\n"), 0o600))
		require.NoError(t, w.watcher.Reload())
		assert.Equal(t, 3*time.Second, cmd.Settings().Timeout)
		require.NoError(t, w.watcher.Reload())
		time.Sleep(time.Minute)
		assert.EqualValues(t, 3, w.Stats().Reloads.Applied)

		require.NoError(t, os.Remove(w.path))
		require.ErrorIs(t, w.watcher.Reload(), os.ErrNotExist)
		w.watcher.Close()
		assert.ErrorIs(t, w.watcher.Reload(), os.ErrClosed)
	})
}
