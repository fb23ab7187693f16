package feed_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

var errRefused = &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}

type safeError string

func (e safeError) Error() string     { return "secret" }
func (e safeError) SafeCause() string { return string(e) }

// A service is one command on virtual time. Nobody reads its status until a test asks.
type service struct {
	*seawall.Command
	eng      *seawall.Engine
	calls    sync.WaitGroup
	interval time.Duration // between calls
	patience time.Duration // of callers, who then cancel
	lost     atomic.Uint64 // calls that returned an error
	lastLost atomic.Int64
}

func withService(t *testing.T, cfg seawall.Config, test func(*testing.T, *service)) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
		defer eng.Close()
		s := &service{Command: eng.MustDefine("api", cfg), eng: eng, interval: 50 * time.Millisecond, patience: time.Minute}
		defer s.calls.Wait()
		test(t, s)
	})
}

// serve starts calls for so long. The dependency's answer gets each call's number.
func (s *service) serve(d time.Duration, answer func(context.Context, int) error) {
	for i := range int(d / s.interval) {
		ctx, cancel := context.WithCancel(context.Background())
		leave := time.AfterFunc(s.patience, cancel)
		s.calls.Go(func() {
			defer cancel()
			defer leave.Stop()
			if s.Run(ctx, func(ctx context.Context) error { return answer(ctx, i) }) != nil {
				s.lost.Add(1)
				s.lastLost.Store(time.Now().UnixMilli())
			}
		})
		time.Sleep(s.interval)
	}
}

func (s *service) record() feed.Command {
	synctest.Wait()
	return feed.Sample(s.eng).Commands[0]
}

func succeed(context.Context, int) error { return nil }

func hang(ctx context.Context, _ int) error {
	<-ctx.Done()
	return ctx.Err()
}

func failOneIn(n int, err error) func(context.Context, int) error {
	return func(_ context.Context, i int) error {
		if i%n == 0 {
			return err
		}
		return nil
	}
}

func TestAHangWithImpatientCallersIsDownWithinFourSeconds(t *testing.T) {
	for _, patience := range []time.Duration{50 * time.Millisecond, time.Second, 2 * time.Second} {
		for _, interval := range []time.Duration{10 * time.Millisecond, 500 * time.Millisecond} {
			withService(t, seawall.Config{Timeout: 15 * time.Second}, func(t *testing.T, s *service) {
				s.patience, s.interval = patience, interval
				s.serve(15*time.Second, succeed)
				assert.Equal(t, feed.Condition{Level: feed.Good}, s.record().Condition)
				s.serve(4*time.Second, hang)
				assert.Equal(t, feed.Down, s.record().Condition.Level, "patience %v, interval %v", patience, interval)
			})
		}
	}
}

func TestASpellKeepsItsDateAndTheNextGetsItsOwn(t *testing.T) {
	withService(t, seawall.Config{}, func(t *testing.T, s *service) {
		s.serve(15*time.Second, succeed)
		s.serve(30*time.Second, failOneIn(100, errRefused))
		for _, err := range []safeError{"HTTP 500", "HTTP 429"} {
			began := time.Now()
			s.serve(76*time.Second, failOneIn(5, err))
			c := s.record().Condition
			assert.Regexp(t, `^is losing 20% of calls: \d+ of \d+ calls failed \(`+string(err)+`\)$`, c.String())
			assert.InDelta(t, began.UnixMilli(), c.Since, 1000)
			s.serve(time.Minute, succeed)
			assert.Equal(t, feed.Condition{Level: feed.Good}, s.record().Condition)
		}
	})
}

func TestTheCauseFollowsTheErrorsWithinASpell(t *testing.T) {
	withService(t, seawall.Config{}, func(t *testing.T, s *service) {
		s.serve(25*time.Second, failOneIn(3, errRefused))
		s.serve(12*time.Second, failOneIn(5, safeError("HTTP 503")))
		assert.Equal(t, "HTTP 503", s.record().Condition.Cause)
	})
}

func TestAnOutageIsDownThenRecoveringAndAnIdleOpenCircuitIsOnlyAWarning(t *testing.T) {
	withService(t, seawall.Config{}, func(t *testing.T, s *service) {
		began := time.Now().UnixMilli()
		s.serve(time.Second, failOneIn(1, errRefused))
		s.serve(time.Minute, failOneIn(1, errRefused))
		c := s.record()
		assert.Equal(t, feed.Condition{
			Level: feed.Down, Problem: "open", What: "is open", Why: "20 of 20 calls failed", Cause: "connection refused", Since: began,
		}, c.Condition)
		assert.InDelta(t, 100, c.LostPercent, 0)

		for s.record().State != breaker.Closed {
			s.serve(s.interval, succeed)
		}
		assert.Equal(t, "is recovering: its circuit has just closed", s.record().Condition.String())

		s.serve(15*time.Second, failOneIn(1, errRefused))
		time.Sleep(12 * time.Hour)
		assert.Equal(t, feed.Warning, s.record().Condition.Level)
	})
}

func TestACallThatARetrySavesIsNotLost(t *testing.T) {
	withService(t, seawall.Config{Attempts: 2, Backoff: time.Millisecond}, func(t *testing.T, s *service) {
		answers := []error{errRefused, nil}
		require.NoError(t, s.Run(t.Context(), func(context.Context) (err error) {
			err, answers = answers[0], answers[1:]
			return err
		}))
		c := s.record()
		assert.Equal(t, []uint64{1, 0}, []uint64{c.Offered, c.Lost})
		assert.Equal(t, feed.Good, c.Condition.Level)
	})
}

func TestAForcedCircuitGivesItsNote(t *testing.T) {
	withService(t, seawall.Config{}, func(t *testing.T, s *service) {
		require.NoError(t, s.eng.SetOverride(seawall.Override{Command: "api", Config: seawall.Config{Mode: seawall.ForcedOpen}, Note: "migration"}))
		s.serve(time.Second, failOneIn(1, errors.ErrUnsupported))
		assert.Equal(t, "is forced open: migration", s.record().Condition.String())
	})
}

func rolling(counts map[stream.Kind]uint64) feed.Counts {
	var sum bucket.Counts
	for kind, n := range counts {
		sum.Add(kind, n)
	}
	return feed.Counts(sum)
}

func TestEachWayToLoseCallsHasItsLevelAndItsWords(t *testing.T) {
	type counts = map[stream.Kind]uint64
	const ok = stream.Success
	for _, test := range []struct {
		counts counts
		record feed.Command
		level  feed.Level
		why    string
	}{
		{level: feed.Idle},
		{record: feed.Command{InFlight: 1}, level: feed.Good},
		{record: feed.Command{State: breaker.ForcedClosed}, level: feed.Overruled},
		{counts: counts{ok: 91, stream.Failure: 9, stream.BadRequest: 500}, level: feed.Good},
		{counts: counts{ok: 10, stream.Canceled | stream.Hedge: 10}, level: feed.Good},
		{counts{ok: 95, stream.Failure: 5}, feed.Command{ErrorThreshold: 10}, feed.Warning, "5 of 100 calls failed"},
		{counts{stream.Timeout: 1}, feed.Command{Causes: []feed.Cause{{Text: "timed out"}}}, feed.Warning, "1 of 1 call timed out"},
		{counts{stream.Canceled: 9}, feed.Command{}, feed.Down, "9 of 9 calls were given up by their callers"},
		{counts{stream.Canceled: 9}, feed.Command{ReplicaOf: "api"}, feed.Warning, "9 of 9 calls were given up by their callers"},
		{counts{stream.Failure: 9}, feed.Command{State: breaker.Disabled}, feed.Down, "9 of 9 calls failed"},
		{counts{ok: 42, stream.Failure: 1, stream.ShortCircuited | stream.Shed: 57}, feed.Command{}, feed.Down, "58 of 100 calls were lost; most were shed to limit load"},
		{counts{ok: 8, stream.Rejected: 2}, feed.Command{}, feed.Warning, "2 of 10 calls met a full bulkhead"},
		{counts{ok: 8, stream.Rejected | stream.Limited: 2}, feed.Command{}, feed.Warning, "2 of 10 calls were over the rate limit"},
		{counts{stream.Failure | stream.Local: 5}, feed.Command{}, feed.Down, "5 of 5 calls failed for a reason in our own process"},
		{counts{stream.ShortCircuited: 50, stream.Canceled: 50}, feed.Command{}, feed.Down, "100 of 100 calls were lost"},
		{counts{ok: 5, stream.Failure: 15}, feed.Command{RecentOffered: 5}, feed.Warning, "15 of 20 calls failed, but not the latest"},
		{counts{ok: 82, stream.Failure: 18}, feed.Command{RecentOffered: 20, RecentLost: 18}, feed.Down, "18 of 100 calls failed, including most of the latest"},
		{counts{ok: 1, stream.BadRequest: 19}, feed.Command{}, feed.Warning, "19 of 20 calls were bad requests"},
		{counts{stream.Began: 50, stream.Failure | stream.Broken: 50}, feed.Command{StreamsEnded: 50, Streams: 20}, feed.Down, "50 of 50 calls broke after their answers began"},
		{counts: counts{stream.Began: 3, stream.Failure | stream.Broken: 3}, record: feed.Command{StreamsEnded: 3, Streams: 100}, level: feed.Good},
		{counts: counts{stream.Began: 97, stream.Failure: 3}, record: feed.Command{Streams: 97}, level: feed.Good},
		{counts{stream.Failure: 9}, feed.Command{Streams: 1000}, feed.Down, "9 of 9 calls failed"},
		{counts{ok: 80, stream.ShortCircuited: 20}, feed.Command{State: breaker.Open, CutOff: []string{"GET /a"}}, feed.Warning, "it was open when first seen"},
		{counts{ok: 20, stream.ShortCircuited: 80}, feed.Command{State: breaker.Open, CutOff: []string{"GET /a"}}, feed.Down, "it was open when first seen"},
		{counts{ok: 10}, feed.Command{Calls: 10, Slow: 1}, feed.Warning, "1 of 10 calls was slow"},
		{counts{ok: 99, stream.Timeout | stream.Overrun: 1}, feed.Command{}, feed.Warning, "1 of 100 calls held its caller past the timeout"},
		{counts{ok: 10}, feed.Command{Hosts: &feed.Hosts{Odd: []feed.Host{{Why: "latency"}}}}, feed.Warning, "one host is slower than the rest"},
	} {
		c := test.record
		c.Rolling = rolling(test.counts)
		c.Assess()
		assert.Equal(t, test.level, c.Condition.Level, "%v", test.counts)
		assert.Equal(t, test.why, c.Condition.Why)
		assert.Empty(t, c.Condition.Cause)
	}
}

func TestCompareIsWorstFirst(t *testing.T) {
	at := func(name string, level feed.Level, lost float64) *feed.Command {
		return &feed.Command{Name: name, Condition: feed.Condition{Level: level}, LostPercent: lost}
	}
	want := []*feed.Command{at("z", feed.Down, 90), at("a", feed.Down, 2), at("b", feed.Warning, 100), at("c", feed.Good, 0), at("d", feed.Good, 0), at("0", feed.Idle, 0)}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, feed.Compare)
	assert.Equal(t, want, got)
}

func TestRecordsOfOlderAndNewerReleasesAreRead(t *testing.T) {
	var c feed.Command
	require.NoError(t, json.Unmarshal([]byte(`{"name":"a","state":"closed","window":10,"error_threshold":50,"max_concurrent":10,
		"rolling":{"success":1,"failure":9,"later":4},"condition":{"level":"later"},"later":true}`), &c))
	c.Assess()
	assert.Equal(t, "is losing 90% of calls: 9 of 10 calls failed", c.Condition.String())
}

func TestAServersRouteWithNoCircuitIsGoodUnlessAnOperatorDisabledIt(t *testing.T) {
	withService(t, seawall.Config{Role: seawall.Server}, func(t *testing.T, s *service) {
		s.serve(time.Second, succeed)
		c := s.record()
		assert.Equal(t, []any{feed.Good, breaker.Closed, true}, []any{c.Condition.Level, c.State, c.NoCircuit})
		require.NoError(t, s.Force(seawall.Disabled))
		assert.Equal(t, feed.Overruled, s.record().Condition.Level)
	})
}

func TestAnOpenCircuitSaysWhatItCutsOffAndWhetherTheRestIsServed(t *testing.T) {
	c := feed.Command{State: breaker.Open, CutOff: []string{"POST /pay/:id/confirm"}, RecentOffered: 9, RecentLost: 9}
	c.Assess()
	assert.Equal(t, "is open", c.Condition.What)
	c.Rolling = rolling(map[stream.Kind]uint64{stream.Success: 1})
	c.Assess()
	assert.Equal(t, "is open for POST /pay/:id/confirm", c.Condition.What)
	c.RecentOffered++
	c.Assess()
	assert.Equal(t, "is open for POST /pay/:id/confirm; the rest is served", c.Condition.What)
}

func TestADrillIsMarkedWithItsOperatorsNoteAndTeachesNoLatency(t *testing.T) {
	withService(t, seawall.Config{}, func(t *testing.T, s *service) {
		s.serve(5*time.Second, succeed)
		require.NoError(t, s.eng.SetOverride(seawall.Override{
			Command: "api", Config: seawall.Config{InjectErrors: 30, InjectDelay: 900 * time.Millisecond}, Note: "game day", Expires: time.Now().Add(20 * time.Second),
		}))
		s.serve(15*time.Second, succeed)
		assert.Contains(t, s.record().Condition.What, "(drill)")
		s.serve(20*time.Second, succeed)
		c, in := s.record(), s.incidents()[0]
		assert.Equal(t, []any{false, 0.05, feed.TimeoutAdvice{}}, []any{c.Drill, c.UsualTail, c.TimeoutAdvice})
		assert.True(t, in.Drill)
		assert.Contains(t, in.Actions[0].Text, "game day")
	})
}

func TestAStreamThatADrillDelaysIsCountedOnce(t *testing.T) {
	withService(t, seawall.Config{InjectDelay: 100 * time.Millisecond}, func(t *testing.T, s *service) {
		for _, end := range []error{nil, errRefused} {
			call, err := s.Begin(t.Context())
			require.NoError(t, err)
			require.NoError(t, call.Answer(nil))
			_ = call.End(end)
		}
		c := s.record()
		assert.Equal(t, []uint64{2, 2}, []uint64{c.Total.Of(stream.Began), c.Total.Of(stream.Injected)})
	})
}
