package breaker_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

// request returns the context of a call such as "GET /cart" or "GET /cart acme".
func request(text string) context.Context {
	fields := append(strings.Fields(text), "")
	ctx := context.WithValue(context.Background(), label.OperationKey{}, label.HTTP(fields[0], fields[1]))
	return context.WithValue(ctx, label.TenantKey{}, fields[2])
}

// send makes a call that takes a millisecond, and then pauses for nine. It returns the refusal, if any.
func (b rig) send(text string, outcome stream.Kind) error {
	ctx := request(text)
	ticket, err := b.Admit(ctx)
	if time.Sleep(time.Millisecond); err == nil {
		b.ReportContext(ctx, ticket, &stream.Record{Kind: outcome, Latency: time.Millisecond})
	}
	time.Sleep(9 * time.Millisecond)
	return err
}

// failUntilOpen sends failing calls of each kind in turn.
func (b rig) failUntilOpen(texts ...string) {
	for i := 0; b.State() == breaker.Closed; i++ {
		require.Less(b.t, i, 1000)
		_ = b.send(texts[i%len(texts)], stream.Failure)
	}
}

func underBothPolicies(t *testing.T, test func(b rig)) {
	for _, policy := range []breaker.Policy{breaker.Standard, breaker.Adaptive} {
		t.Run(policy.String(), func(t *testing.T) { withBreaker(t, breaker.Rules{Policy: policy}, test) })
	}
}

// word is a different plain word for each i.
func word(i int) string {
	return strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, fmt.Sprint(i))
}

func TestAnOpenCircuitNamesWhatItRefusesAndServesTheRest(t *testing.T) {
	for want, calls := range map[string]func(i int) (broken, working string){
		"POST /pay/:id/confirm": func(i int) (_, _ string) {
			return fmt.Sprintf("POST /pay/%d/confirm t%d", i, i), fmt.Sprintf("POST /pay/%d t%d", i, i)
		},
		"GET /search/*": func(i int) (_, _ string) { return "GET /search/" + word(i), "GET /wiki/" + word(i) },
		"GET /a, GET /b and GET /c": func(i int) (_, _ string) {
			return "GET /" + word(i%3), "GET /" + word(i+10)
		},
		"tenant bad": func(i int) (_, _ string) { return "POST /graphql bad", fmt.Sprint("POST /graphql t", i) },
		"GET /report from tenant big": func(i int) (_, _ string) {
			return "GET /report big", []string{"GET /report small", "GET /cart big"}[i/4%2]
		},
	} {
		underBothPolicies(t, func(b rig) {
			sent := 0
			for i := range 600 {
				broken, working := calls(i)
				if b.send(broken, stream.Failure) == nil && i >= 300 {
					sent++
				}
				if i >= 40 && i%4 == 0 { // so the circuit opens before any is known to work
					require.NoError(b.t, b.send(working, stream.Success), "%s: %d", want, i)
				}
			}
			assert.Less(b.t, sent, 15, want)
			assert.Equal(b.t, want, b.Status().CutOff.String())

			broken, working := calls(0)
			assert.True(b.t, b.Refuses(request(broken)), want)
			assert.False(b.t, b.Refuses(request(working)), want)
			assert.True(b.t, b.Refuses(b.t.Context()), "a call with no labels may be any")
		})
	}
}

func TestTheTripAndTheRefusalSayWhatIsCutOff(t *testing.T) {
	withBreaker(t, breaker.Rules{}, func(b rig) {
		b.failUntilOpen("POST /pay/7/confirm")
		assert.Equal(b.t, breaker.Parts{"POST /pay/:id/confirm"}, b.Status().Trip.CutOff)
		assert.ErrorContains(b.t, b.send("POST /pay/8/confirm", 0), "circuit open for POST /pay/:id/confirm (20 of 20 calls failed)")
		assert.ErrorContains(b.t, b.refusal(), "circuit open (20 of 20")

		b.Configure(breaker.Rules{Forced: breaker.ForcedOpen})
		require.ErrorIs(b.t, b.send("GET /cart", stream.Success), breaker.ErrOpen)
		assert.Empty(b.t, b.Status().CutOff)

		b.Configure(breaker.Rules{Forced: breaker.ForcedClosed})
		require.NoError(b.t, b.send("POST /pay/8/confirm", stream.Failure))
		require.NoError(b.t, b.send("GET /cart", stream.Success))
		assert.EqualValues(b.t, 1, b.Snapshot(nil).Total.Of(stream.WouldRefuse))
	})
}

func TestOneOperationMeetsTheRulesAsACallWithNoLabelsDoes(t *testing.T) {
	for _, rules := range []breaker.Rules{{}, {Streak: 1}, {MinCalls: 2, ProbeSuccesses: 8, Probes: 2}, {ErrorPercent: 10, Ramp: time.Second}} {
		rules.Sleep = 300 * time.Millisecond
		withBreaker(t, rules, func(labeled rig) {
			plain, random := breaker.New("plain", rules, labeled.group), rand.New(rand.NewPCG(1, 2))
			for i := range 3000 {
				outcome := stream.Success
				if random.Float64() < []float64{0, 0.6, 0.15, 1, 0}[i/600] {
					outcome = stream.Failure
				}
				want, _ := plain.Admit(context.Background())
				got, _ := labeled.Admit(request("GET /cart"))
				require.Equal(labeled.t, want != nil, got != nil, "call %d under %+v", i, rules)
				if want != nil {
					plain.Report(want, &stream.Record{Kind: outcome})
					labeled.ReportContext(request("GET /cart"), got, &stream.Record{Kind: outcome})
				}
				time.Sleep(7 * time.Millisecond)
			}
		})
	}
}

func TestAPassingHealthCheckDoesNotHideATotalOutage(t *testing.T) {
	underBothPolicies(t, func(b rig) {
		sent := 0
		for i := range 3000 {
			if i%20 == 0 {
				_ = b.send("GET /healthz", stream.Success)
			}
			if b.send(fmt.Sprintf("GET /%s/%s t%d", word(i%50), word(i), i%100), stream.Failure) == nil {
				sent++
			}
		}
		assert.True(b.t, b.State().Refusing())
		assert.Less(b.t, sent, 200)
	})
}

func TestTheCircuitClosesWhenWhatFailedRecoversOrIsNoLongerCalled(t *testing.T) {
	for next, want := range map[string]breaker.Cause{"GET /search": breaker.ProbesPassed, "GET /cart": breaker.NothingFailing} {
		underBothPolicies(t, func(b rig) {
			b.failUntilOpen("GET /search")
			for range 1100 {
				_ = b.send(next, stream.Success)
			}
			assert.Equal(b.t, breaker.Closed, b.State())
			assert.Equal(b.t, want, b.Status().Reason.Cause)
		})
	}
}

func TestABusyOperationThatStillFailsDoesNotHideTheRecoveryOfARareOne(t *testing.T) {
	underBothPolicies(t, func(b rig) {
		for i := range 100 {
			_ = b.send([]string{"GET /busy", "GET /rare"}[i%2], stream.Failure)
		}
		for i := range 100 {
			for range 15 {
				_ = b.send("GET /busy", stream.Failure)
			}
			if err := b.send("GET /rare", stream.Success); i > 70 {
				require.NoError(b.t, err)
			}
		}
		assert.Equal(b.t, breaker.Parts{"GET /busy"}, b.Status().CutOff)
	})
}

func TestARampSlowsOnlyWhatHadFailed(t *testing.T) {
	withBreaker(t, breaker.Rules{Ramp: time.Minute}, func(b rig) {
		b.failUntilOpen("GET /search")
		time.Sleep(5 * time.Second)
		shed := 0
		for range 100 {
			if b.send("GET /search", stream.Success) != nil {
				shed++
			}
			require.NoError(b.t, b.send("GET /cart", stream.Success))
		}
		assert.Greater(b.t, shed, 80)
	})
}

func TestAdaptiveDoesNotHoldWorkingCallsBehindOnesThatHang(t *testing.T) {
	withBreaker(t, breaker.Rules{Policy: breaker.Adaptive, Timeout: time.Minute}, func(b rig) {
		for range 100 {
			require.NoError(b.t, b.send("GET /cart", stream.Success))
		}
		var wg sync.WaitGroup
		defer wg.Wait()
		hung := make(chan *breaker.Ticket, 2000)
		for range 100 {
			for range 20 {
				wg.Go(func() {
					if ticket, err := b.Admit(request("GET /search")); err == nil {
						hung <- ticket
					}
				})
				time.Sleep(5 * time.Millisecond)
			}
			start := time.Now()
			require.NoError(b.t, b.send("GET /cart", stream.Success))
			assert.Equal(b.t, 10*time.Millisecond, time.Since(start))
		}
		assert.Less(b.t, len(hung), 150)
	})
}

func TestAnErrorInConnectingCutsOffEveryOperation(t *testing.T) {
	withBreaker(t, breaker.Rules{}, func(b rig) {
		connect := context.WithValue(b.t.Context(), label.OperationKey{}, label.Operation{})
		b.failUntilOpen("GET /search")
		ticket, err := b.Admit(connect)
		require.NoError(b.t, err)
		b.ReportContext(connect, ticket, &stream.Record{Kind: stream.Failure})
		assert.True(b.t, b.Refuses(connect))
		assert.True(b.t, b.Refuses(request("GET /cart")))
		assert.Empty(b.t, b.Status().CutOff)
	})
}

func TestWaitEndsWhenSuchACallWouldBeAdmitted(t *testing.T) {
	withBreaker(t, breaker.Rules{}, func(b rig) {
		b.failUntilOpen("GET /search")
		start := time.Now()
		require.NoError(b.t, b.Wait(request("GET /cart")))
		assert.Zero(b.t, time.Since(start))

		ctx, cancel := context.WithTimeout(request("GET /search"), time.Second)
		defer cancel()
		require.ErrorIs(b.t, b.Wait(ctx), context.DeadlineExceeded)
		require.NoError(b.t, b.Wait(request("GET /search")))
		assert.Equal(b.t, b.Status().NextProbe, time.Now())
		assert.NoError(b.t, b.send("GET /search", stream.Success), "the probe is still there")
	})
}

// counted counts the times that its values are read.
type counted struct {
	context.Context
	reads *int
}

func (c counted) Value(key any) any {
	*c.reads++
	return c.Context.Value(key)
}

func TestLabelsAreReadOnlyWhileThereAreErrors(t *testing.T) {
	underBothPolicies(t, func(b rig) {
		ctx := counted{request("GET /cart"), new(int)}
		reads := func(calls int) int {
			*ctx.reads = 0
			for range calls {
				ticket, _ := b.Admit(ctx)
				b.ReportContext(ctx, ticket, &stream.Record{Kind: stream.Success})
			}
			return *ctx.reads
		}
		assert.Zero(b.t, reads(100))
		require.NoError(b.t, b.send("GET /cart", stream.Failure))
		assert.NotZero(b.t, reads(20))
		assert.Zero(b.t, reads(100))
	})
}

func TestRefusingALabeledCallAllocatesNothing(t *testing.T) {
	withBreaker(t, breaker.Rules{}, func(b rig) {
		b.failUntilOpen("GET /search acme")
		synctest.Wait()
		ctx := request("GET /search acme")
		assert.Zero(b.t, testing.AllocsPerRun(100, func() { _, _ = b.Admit(ctx) }))
	})
}

func TestMemoryIsBoundedWhateverLabelsArrive(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	withBreaker(t, breaker.Rules{Forced: breaker.ForcedClosed}, func(b rig) {
		before, long := heap(), strings.Repeat("x", 4096)
		for i := range 5000 {
			text := word(i) + long
			ctx := context.WithValue(b.t.Context(), label.OperationKey{}, label.Operation{text, text, text})
			for range 4 {
				b.ReportContext(context.WithValue(ctx, label.TenantKey{}, text), nil, &stream.Record{Kind: stream.Failure})
			}
		}
		assert.Less(b.t, heap()-before, int64(3<<20))
	})
}
