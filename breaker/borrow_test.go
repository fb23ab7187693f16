package breaker_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

func TestAdaptiveHoldsCallsThroughErrorsElsewhereAndRefusesNone(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name               string
		deadline, recovery time.Duration
		held               time.Duration
	}{
		{"for as long as a blip may last", time.Hour, time.Hour, 450 * ms},
		{"until the fleet's calls work", time.Hour, 100 * ms, 100 * ms},
		{"for under half of the caller's time", 200 * ms, time.Hour, 90 * ms},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := breaker.New("pay", breaker.Rules{Policy: breaker.Adaptive}, nil)
				defer b.Close()
				ticket, err := b.Admit(t.Context())
				require.NoError(t, err)
				b.Report(ticket, &stream.Record{Kind: stream.Success}) // so quick that the next calls are not followed
				b.Evidence()
				time.Sleep(time.Second)

				hear := func(o breaker.Outcomes) { b.Borrow(breaker.Borrowed{Outcomes: o, Hosts: 10, Failing: 2, Rate: 100}) }
				hear(breaker.Outcomes{Failed: 12})
				defer time.AfterFunc(c.recovery, func() { hear(breaker.Outcomes{Passed: 12}) }).Stop()

				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				began := time.Now()
				ticket, err = b.Admit(ctx)
				require.NoError(t, err)
				assert.InDelta(t, c.held, time.Since(began), float64(time.Microsecond))
				assert.Equal(t, time.Since(began), ticket.Held())
			})
		})
	}
}

func TestCallsThatAreHeldForTheFleetAreNotSentIntoItsOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := breaker.New("pay", breaker.Rules{Policy: breaker.Adaptive}, nil)
		defer b.Close()
		b.Evidence()
		hear := func(failing int) {
			b.Borrow(breaker.Borrowed{Outcomes: breaker.Outcomes{Failed: 12}, Hosts: 10, Failing: failing, Rate: 1e9})
		}
		hear(2)
		time.AfterFunc(100*time.Millisecond, func() { hear(9) })
		_, err := b.Admit(t.Context())
		assert.ErrorIs(t, err, breaker.ErrOpen)
	})
}
