package feed_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

var rates = []time.Duration{time.Second, 100 * time.Millisecond, 5 * time.Millisecond}

func (s *service) incidents() []feed.Incident {
	synctest.Wait()
	return feed.Sample(s.eng).Incidents
}

func texts[T any](list []T, text func(T) string) (all []string) {
	for _, item := range list {
		all = append(all, text(item))
	}
	return all
}

func TestAnIncidentCountsWhatCallersLostAtAnyRate(t *testing.T) {
	for _, interval := range rates {
		for _, oneIn := range []int{1, 4} {
			withService(t, seawall.Config{}, func(t *testing.T, s *service) {
				s.interval = interval
				s.serve(20*time.Second, succeed)
				began := time.Now()
				s.serve(12*time.Second, failOneIn(oneIn, errRefused))
				assert.Zero(t, s.incidents()[0].End, "it lasts")
				s.serve(20*time.Second, succeed)
				time.Sleep(time.Hour)

				incidents := s.incidents()
				require.Len(t, incidents, 1)
				in := incidents[0]
				assert.Equal(t, []any{"api", "connection refused", s.lost.Load(), false}, []any{in.Command, in.Cause, in.Lost, in.Minor})
				assert.Equal(t, began.UnixMilli(), in.Start)
				assert.InDelta(t, s.lastLost.Load(), in.End, 500)
			})
		}
	}
}

func TestFlappingIsOneIncidentWithItsCausesAndActionsInOrder(t *testing.T) {
	withService(t, seawall.Config{}, func(t *testing.T, s *service) {
		s.serve(12*time.Second, failOneIn(1, errRefused))
		s.serve(15*time.Second, succeed)
		s.serve(40*time.Second, hang)
		s.serve(time.Minute, succeed)
		s.serve(time.Second, failOneIn(1, safeError("HTTP 500")))

		incidents := s.incidents()
		require.Len(t, incidents, 2)
		first := incidents[0]
		assert.Equal(t, []string{"connection refused", "timed out"}, texts(first.Causes, func(c feed.Cause) string { return c.Text }))
		assert.Equal(t, 2, first.Trips)
		assert.Regexp(t, `^circuit open: 20 of 20 calls failed \(connection refused\)\ncircuit closed: .*\ncircuit open: .* \(timed out\)\ncircuit closed: .*$`,
			strings.Join(texts(first.Actions, func(a feed.Action) string { return a.Text }), "\n"))
		assert.Equal(t, "HTTP 500", incidents[1].Cause)
		assert.Empty(t, incidents[1].Actions)
	})
}

func TestNoiseIsNoIncidentAndAThinLossDoesNotDateAnOutage(t *testing.T) {
	withService(t, seawall.Config{}, func(t *testing.T, s *service) {
		s.serve(15*time.Second, succeed)
		s.serve(5*time.Minute, failOneIn(100, errRefused))
		assert.Empty(t, s.incidents())

		s.serve(2*time.Minute, failOneIn(20, errRefused))
		began := time.Now()
		s.serve(5*time.Second, failOneIn(1, safeError("HTTP 503")))
		incidents := s.incidents()
		require.Len(t, incidents, 2)
		assert.Equal(t, []bool{true, false}, []bool{incidents[0].Minor, incidents[1].Minor})
		assert.InDelta(t, 120, incidents[0].Lost, 10)
		assert.InDelta(t, began.UnixMilli(), incidents[1].Start, 1000)
	})
}

func TestAStrayLossBeforeASilenceDoesNotDateAnOutage(t *testing.T) {
	withService(t, seawall.Config{}, func(t *testing.T, s *service) {
		s.serve(15*time.Second, succeed)
		s.serve(s.interval, failOneIn(1, errRefused))
		time.Sleep(time.Hour)
		began := time.Now().UnixMilli()
		s.serve(time.Second, failOneIn(1, errRefused))
		assert.Equal(t, began, s.incidents()[0].Start)
	})
}

func TestCallsThatRetriesSaveAreNoIncident(t *testing.T) {
	withService(t, seawall.Config{Attempts: 2, Backoff: time.Second}, func(t *testing.T, s *service) {
		s.interval = 4 * time.Second
		var attempts atomic.Int64
		s.serve(20*time.Second, func(ctx context.Context, _ int) error { return failOneIn(2, errRefused)(ctx, int(attempts.Add(1)+1)) })
		time.Sleep(time.Second)
		require.Zero(t, s.lost.Load())
		assert.Empty(t, s.incidents())
	})
}

func TestAHangShowsWithinFourSecondsHoweverPatientTheCallers(t *testing.T) {
	for _, interval := range rates {
		withService(t, seawall.Config{Timeout: 30 * time.Second, MaxConcurrent: seawall.Off}, func(t *testing.T, s *service) {
			s.interval = interval
			s.serve(5*time.Second, succeed)
			time.Sleep(time.Minute + 100*time.Millisecond) // a breaker at rest must see it too
			began := time.Now()
			s.serve(4*time.Second, hang)
			assert.Regexp(t, `^is not answering: \d+ calls are still waiting, where an answer usually comes within 50ms$`, s.record().Condition.String())
			for range 40 {
				is := s.record().Condition
				require.Equal(t, feed.Down, is.Level, "%v after %v", is, time.Since(began))
				require.InDelta(t, began.UnixMilli(), is.Since, 500)
				s.serve(time.Second, hang)
			}
			assert.InDelta(t, began.UnixMilli(), s.incidents()[0].Start, 500)
		})
	}
}

func TestSomeCallsHangingIsAWarningAndSlowHealthyCallsAreNot(t *testing.T) {
	after := func(d func(int) time.Duration) func(context.Context, int) error {
		return func(_ context.Context, i int) error { time.Sleep(d(i)); return nil }
	}
	withService(t, seawall.Config{Timeout: time.Minute}, func(t *testing.T, s *service) {
		s.serve(5*time.Second, succeed)
		s.serve(4*time.Second, after(func(i int) time.Duration { return time.Duration(i%2) * 30 * time.Second }))
		assert.Equal(t, "is not answering some calls", s.record().Condition.What)
	})
	for name, latency := range map[string]func(int) time.Duration{
		"all slow":    func(int) time.Duration { return 20 * time.Second },
		"a few slow":  func(i int) time.Duration { return time.Duration(max(1-i%20, 0)) * 10 * time.Second },
		"one outlier": func(i int) time.Duration { return time.Duration(max(1-i%400, 0)) * 15 * time.Second },
	} {
		withService(t, seawall.Config{Timeout: time.Minute}, func(t *testing.T, s *service) {
			var calls atomic.Int64
			answer := after(func(int) time.Duration { return latency(int(calls.Add(1))) })
			s.serve(25*time.Second, answer)
			for range 60 {
				s.serve(time.Second, answer)
				require.Equal(t, feed.Good, s.record().Condition.Level, "%s: %v", name, s.record().Condition)
			}
			if name != "a few slow" { // whose first slow calls were unlike any before
				assert.Empty(t, s.incidents(), name)
			}
		})
	}
}

func TestATripAProbeAndTheConditionEachGiveTheirOwnCause(t *testing.T) {
	withService(t, seawall.Config{}, func(t *testing.T, s *service) {
		s.serve(8*time.Second, failOneIn(3, errRefused))
		s.serve(15*time.Second, succeed)
		for s.record().State == breaker.Closed {
			s.serve(s.interval, failOneIn(1, safeError("HTTP 500")))
		}
		assert.Equal(t, "HTTP 500", s.record().Condition.Cause)

		s.serve(2*time.Minute, failOneIn(1, safeError("HTTP 503")))
		assert.Regexp(t, `^is open: \d+ of \d+ calls failed \(HTTP 500\), and probes now fail in another way \(HTTP 503\)$`, s.record().Condition.String())
		s.serve(10*time.Second, succeed)
		var causes []string
		for _, transition := range feed.Sample(s.eng).Details[0].Transitions {
			causes = append(causes, texts(transition.Causes, func(c feed.Cause) string { return string(transition.Reason.Cause) + " " + c.Text })...)
		}
		assert.Equal(t, []string{"error_rate HTTP 500", "probes_failed HTTP 503"}, causes[:2])
	})
}

func TestIncidentsAreLoggedOnceBoundedAndOutlastTheirCommands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		defer eng.Close()
		const many = limit.Incidents + 200
		for i := range many {
			c := eng.MustDefine(fmt.Sprint("c", i), seawall.Config{})
			for range max(10-i, 1) {
				_ = c.Run(t.Context(), func(context.Context) error { return errRefused })
			}
			time.Sleep(time.Second)
			eng.Remove(c.Name())
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		incidents := eng.Incidents()
		require.Len(t, incidents, limit.Incidents)
		assert.Equal(t, []string{fmt.Sprint("c", many-1), "c0"}, []string{incidents[0].Command, incidents[len(incidents)-1].Command}, "the newest and the largest stay")
		assert.Equal(t, many, strings.Count(log.String(), "incident ended"))
		assert.Contains(t, log.String(), `cause="connection refused" lost=10 calls=10`)

		time.Sleep(limit.IncidentAge)
		assert.Empty(t, eng.Incidents())
	})
}

func TestAdviceOnATimeoutComesFromWhatSuccessesTake(t *testing.T) {
	const ms = time.Millisecond
	for _, test := range []struct {
		timeout, latency time.Duration
		want             string
	}{
		{time.Second, 5 * ms, ""},
		{20 * ms, ms, ""},
		{time.Minute, 10 * time.Second, ""},
		{seawall.Off, ms, ""},
		{20 * ms, 16 * ms, "the timeout of 20ms is close to the 16ms that slow successes take; try 50ms"},
		{250 * ms, 230 * ms, "the timeout of 250ms is close to the 238ms that slow successes take; try 1s"},
		{30 * time.Second, 5 * ms, "the timeout of 30s is far above the 50ms within which 99% of successes end; try 1s"},
	} {
		withService(t, seawall.Config{Timeout: test.timeout}, func(t *testing.T, s *service) {
			s.serve(time.Second, succeed)
			assert.Zero(t, s.record().TimeoutAdvice, "too few calls")
			s.serve(15*time.Second, func(context.Context, int) error { time.Sleep(test.latency); return nil })
			assert.Equal(t, test.want, s.record().TimeoutAdvice.Text)
		})
	}
}
