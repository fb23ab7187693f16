package seawall_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

func subscribe[T any](r rig, feed stream.Feed[T], handle func(T)) *stream.Subscription {
	sub, err := feed.Subscribe(r.Context(), "test", handle)
	require.NoError(r.T, err)
	return sub
}

func TestCountsAreExactAfterIdlenessAndThenDecay(t *testing.T) {
	for _, cfg := range []seawall.Config{{}, bare} {
		withCommand(t, cfg, func(r rig) {
			r.repeat(5, succeed)
			time.Sleep(time.Hour)
			together(200, func(int) { r.repeat(10, succeed) })
			assert.EqualValues(r.T, 2000, r.Snapshot().Calls)
			r.repeat(5, succeed) // left in the bus
			time.Sleep(10 * time.Second)
			assert.Zero(r.T, r.Snapshot().Rolling)
			assert.Equal(r.T, 2010, r.total(stream.Success))
		})
	}
}

func TestListenersMayReadForceBlockOrPanic(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		stuck := make(chan struct{})
		defer close(stuck)
		var seen []string
		subscribe(r, r.Transitions(), func(breaker.Transition) { <-stuck })
		subscribe(r, r.Transitions(), func(breaker.Transition) { panic("boom") })
		subscribe(r, r.eng.Transitions(), func(t breaker.Transition) {
			if t.To == breaker.Closed && r.Status().Breaker.State == breaker.Closed {
				assert.NoError(r.T, r.Force(seawall.ForcedOpen))
			}
		})
		subscribe(r, r.eng.Transitions(), func(t breaker.Transition) { seen = append(seen, fmt.Sprint(t.From, " to ", t.To, ": ", t.Reason)) })
		_, err := r.LogTransitions(r.Context(), nil)
		require.NoError(r.T, err)

		r.trip()
		time.Sleep(5 * time.Second)
		r.repeat(1, succeed)
		synctest.Wait()
		assert.Equal(r.T, []string{
			"closed to open: 20 of 20 calls failed", "open to half_open: slept for 5s",
			"half_open to closed: 1 of 1 probes passed", "closed to forced_open: the mode was changed",
		}, seen)
		assert.Contains(r.T, r.log.String(),
			`level=WARN msg="circuit open" command=c from=closed to=open cause=error_rate reason="20 of 20 calls failed" error=error`)
	})
}

func TestStalledAndDepartedSubscribersCostNoCounts(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		stuck := make(chan struct{})
		var got, late atomic.Int64
		staller := subscribe(r, r.Events().WithQueue(100), func(stream.Event) { <-stuck; late.Add(1) })
		leaver := subscribe(r, r.Events(), func(stream.Event) {})
		subscribe(r, r.eng.Events(), func(e stream.Event) {
			assert.Equal(r.T, []any{"c", stream.Success}, []any{e.Command, e.Kind})
			got.Add(1)
		})
		start := time.Now()
		r.repeat(5000, succeed)
		leaver.Close()
		r.repeat(5000, succeed)
		assert.Zero(r.T, time.Since(start))

		time.Sleep(100 * ms)
		close(stuck)
		synctest.Wait()
		assert.EqualValues(r.T, 10_000, got.Load())
		assert.Equal(r.T, 10_000, r.total(stream.Success))
		assert.EqualValues(r.T, 10_000-late.Load(), staller.Dropped())
		assert.Equal(r.T, staller.Dropped(), r.eng.Stats().Dropped)
		assert.Equal(r.T, 2, r.eng.Stats().Subscribers)
	})
}

type file struct{ defaults, command seawall.Config }

func (f file) Command(_ string, defaults, own seawall.Config) seawall.Config {
	return f.command.Over(own).Over(f.defaults).Over(defaults)
}

func (file) Bulkhead(_ string, own seawall.BulkheadConfig) seawall.BulkheadConfig { return own }

func (f file) load() (seawall.Source, error) { return f, nil }

func TestLaterLayersWinFieldByField(t *testing.T) {
	eng := seawall.New(&seawall.Options{Defaults: seawall.Config{MinCalls: 1, Probes: 1, Attempts: 1, Buckets: 1, Streak: 1}})
	defer eng.Close()
	require.NoError(t, eng.Override("c", seawall.Config{Streak: 5}))
	require.NoError(t, eng.Reload(file{
		defaults: seawall.Config{Probes: 2, Attempts: 2, Buckets: 2, Streak: 2},
		command:  seawall.Config{Buckets: 4, Streak: 4, Sleep: seawall.Zero},
	}.load))
	s := eng.MustDefine("c", seawall.Config{Attempts: 3, Buckets: 3, Streak: 3}).Settings()
	assert.Equal(t, []int{50, 1, 2, 3, 4, 5, 0}, []int{s.ErrorPercent, s.MinCalls, s.Probes, s.Attempts, s.Buckets, s.Streak, int(s.Sleep)})
}

func TestSettingsChangeUnderLoadAndWhileOpen(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		var transitions atomic.Int32
		subscribe(r, r.Transitions(), func(breaker.Transition) { transitions.Add(1) })
		together(9, func(i int) {
			for n := range 200 {
				if i > 0 {
					assert.NoError(r.T, r.Run(r.Context(), succeed))
				} else {
					assert.NoError(r.T, r.Configure([]seawall.Config{
						bare, {Isolation: seawall.Goroutine}, {Buckets: 20}, {Policy: seawall.Adaptive}, {},
					}[n%5]))
				}
			}
		})
		assert.EqualValues(r.T, 1600, r.Snapshot().Calls)
		assert.Zero(r.T, r.Snapshot().Load)

		r.repeat(100, fail)
		require.NoError(r.T, r.eng.Reload(file{command: seawall.Config{ErrorPercent: 5, Sleep: time.Hour}}.load))
		r.is(breaker.Open)

		other := r.eng.MustDefine("other", seawall.Config{Buckets: 1000})
		err := r.eng.Reload(file{defaults: seawall.Config{Window: 100 * ms, Sleep: ms}}.load)
		require.EqualError(r.T, err, "seawall: other: Window of 100ms in 1000 buckets makes them shorter than 1ms")
		require.ErrorIs(r.T, r.eng.Reload(func() (seawall.Source, error) { return nil, errDown }), errDown)
		assert.Equal(r.T, []time.Duration{time.Hour, time.Hour}, []time.Duration{r.Settings().Sleep, other.Settings().Sleep})
		assert.Equal(r.T, seawall.Reloads{Applied: 1, Refused: 2, Last: time.Now(), Err: errDown}, r.eng.Stats().Reloads)

		time.Sleep(3 * time.Second)
		require.NoError(r.T, r.eng.Reload(file{command: seawall.Config{Sleep: 2 * time.Second}}.load))
		require.NoError(r.T, r.Run(r.Context(), succeed))
		synctest.Wait()
		assert.EqualValues(r.T, 3, transitions.Load())
		assert.Equal(r.T, 100, r.total(stream.Failure))
	})
}

func TestBadNamesAndSettingsAreRefusedClearly(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		for name, problem := range map[string]string{
			"": "the name is empty", "c": "already defined", "a\nb": `"a\nb" has a control character`,
			"a\xff": `"a\xff" is not valid UTF-8`, strings.Repeat("x", 257): "has 257 bytes, and the limit is 256",
		} {
			_, err := r.eng.Define(name, seawall.Config{})
			require.ErrorContains(r.T, err, problem)
		}
		for _, name := range []string{`<b>"x"\</b>`, "GET /a/{id}", "支付", strings.Repeat("x", 256)} {
			assert.Equal(r.T, name, r.eng.MustDefine(name, seawall.Config{}).Status().Command)
		}
		for problem, cfg := range map[string]seawall.Config{
			"ErrorPercent is 101, but must be from 0 to 100":  {ErrorPercent: 101},
			"Timeout is -1s, but must be from 0s":             {Timeout: -time.Second},
			"Buckets is 100001, but must be from 1 to 100000": {Window: time.Hour, Buckets: limit.Buckets + 1},
			"SnapshotInterval is 9ms, but must be from 10ms":  {SnapshotInterval: 9 * ms},
			"Sleep is 8784h0m0s, but must be":                 {Sleep: 366 * 24 * time.Hour},
			"Attempts cannot be off":                          {Attempts: seawall.Off},
			"Policy has the unknown value 9":                  {Policy: 9},
			"Group is not usable":                             {Group: "\x00"},
		} {
			err := r.Configure(cfg)
			require.ErrorContains(r.T, err, "seawall: c: "+problem)
			_, typed := errors.AsType[*seawall.SettingError](err)
			assert.True(r.T, typed)
		}
	})
}

func TestCommandsAreLimitedAndNeedNoGoroutines(t *testing.T) {
	if testing.Short() {
		t.Skip("defines the most commands that an engine takes")
	}
	eng := seawall.New(nil)
	defer eng.Close()
	before := runtime.NumGoroutine()
	for i := range limit.Commands {
		eng.MustDefine(fmt.Sprint(i), seawall.Config{})
	}
	assert.Less(t, runtime.NumGoroutine(), before+10)
	_, err := eng.Define("more", seawall.Config{})
	require.EqualError(t, err, "seawall: more: the limit is 100000 commands")

	keyed, err := eng.DefineKeyed("k/", seawall.KeyedConfig{})
	require.NoError(t, err)
	assert.NoError(t, keyed.Get("a").Run(t.Context(), succeed), "a full engine still guards keyed calls")
}

func TestCallsAreStillGuardedAfterClose(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		done := make(chan error)
		go func() { done <- r.Run(context.Background(), await) }()
		synctest.Wait()
		subscribe(r, r.Events(), func(stream.Event) { r.eng.Close() })
		r.repeat(1, succeed)
		<-r.eng.Done()
		require.ErrorIs(r.T, <-done, seawall.ErrTimeout)
		r.trip()
		time.Sleep(5 * time.Second)
		assert.NoError(r.T, r.Run(r.Context(), succeed))
	})
}

func TestSharedLimitHoldsWhenItsLastUserIsRemovedAndDefinedAgain(t *testing.T) {
	withCommand(t, seawall.Config{Bulkhead: "shared"}, func(r rig) {
		running := []func(error) error{r.hold(), r.hold(), r.hold()}
		r.eng.Remove("c")
		runtime.GC()
		r.Command = r.eng.MustDefine("c", seawall.Config{Bulkhead: "shared"})
		assert.Equal(r.T, 3, r.Status().Bulkhead.InFlight)
		for _, release := range running {
			require.NoError(r.T, release(nil))
		}
	})
}

func TestRemovedCommandCannotForceItsSuccessor(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		r.eng.Remove("c")
		successor := r.eng.MustDefine("c", seawall.Config{})
		require.ErrorContains(r.T, r.Force(seawall.ForcedOpen), "has been removed")
		assert.Equal(r.T, breaker.Closed, successor.State())
	})
}

func TestSettingsMeanTheSameWhenUsedAsALayer(t *testing.T) {
	withCommand(t, seawall.Config{Sleep: seawall.Zero, MinCalls: seawall.Zero, Rate: seawall.Zero}, func(r rig) {
		before := r.Settings()
		require.NoError(r.T, r.Configure(before))
		assert.Equal(r.T, before, r.Settings())
		assert.Equal(r.T, before, r.eng.MustDefine("copy", r.Status().Settings).Settings())

		before.Sleep, before.Timeout = time.Minute, 0
		require.NoError(r.T, r.Configure(before))
		assert.Equal(r.T, []any{time.Minute, time.Second, 0}, []any{r.Settings().Sleep, r.Settings().Timeout, r.Settings().MinCalls})
	})
}

func TestBareMillisecondsAreRefusedWithAHint(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		require.ErrorContains(r.T, r.Configure(seawall.Config{Timeout: 1000}), "Timeout is 1µs, since a bare number is in nanoseconds: write 1000 * time.Millisecond")
		require.ErrorContains(r.T, r.Configure(seawall.Config{Sleep: 5000}), "write 5000 * time.Millisecond")
		assert.NoError(r.T, r.eng.Reload(file{command: seawall.Config{Timeout: 50 * time.Microsecond}}.load), "a file has units")
	})
}

func TestRolesChangeTheDefaults(t *testing.T) {
	for name, c := range map[string]struct {
		own, defaults, entry seawall.Config
		timeout              time.Duration
		mode                 seawall.Mode
	}{
		"a client":                      {own: seawall.Config{Role: seawall.Client}, timeout: time.Minute, mode: seawall.Auto},
		"a client under defaults":       {own: seawall.Config{Role: seawall.Client}, defaults: seawall.Config{Timeout: ms}, timeout: ms, mode: seawall.Auto},
		"a server under defaults":       {own: seawall.Config{Role: seawall.Server}, defaults: seawall.Config{Timeout: ms, MinCalls: 5}, timeout: seawall.Off, mode: seawall.Disabled},
		"a server with a timeout":       {own: seawall.Config{Role: seawall.Server, Timeout: ms}, timeout: ms, mode: seawall.Disabled},
		"a server with a policy":        {own: seawall.Config{Role: seawall.Server, Policy: seawall.Adaptive}, timeout: seawall.Off, mode: seawall.Auto},
		"a server with an entry's rule": {own: seawall.Config{Role: seawall.Server}, defaults: seawall.Config{MinCalls: 5}, entry: seawall.Config{MinCalls: 5}, timeout: seawall.Off, mode: seawall.Auto},
		"a server with an entry's mode": {own: seawall.Config{Role: seawall.Server}, entry: seawall.Config{Mode: seawall.Auto}, timeout: seawall.Off, mode: seawall.Auto},
	} {
		withCommand(t, c.own, func(r rig) {
			require.NoError(r.T, r.eng.Reload(file{defaults: c.defaults, command: c.entry}.load))
			assert.Equal(r.T, []any{c.timeout, c.mode}, []any{r.Settings().Timeout, r.Settings().Mode}, name)
		})
	}
}
