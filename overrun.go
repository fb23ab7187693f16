package seawall

import (
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// watched is what the deadline watch knows of an attempt.
type watched struct {
	cmd    *Command
	ticket *breaker.Ticket
}

// Overrun gives the attempt its outcome, since its function may never return.
func (w watched) Overrun(now, ran time.Duration, stalled bool) (after func()) {
	c := w.cmd
	c.abandoned.Add(1)
	r := stream.Record{Kind: stream.Timeout, At: now, Latency: ran, InFlight: c.slots.Held()}
	if stalled {
		r.Kind = stream.Canceled
	}
	r.Kind |= c.settings.Load().slow(r.Kind, ran)
	if c.publish(0, w.ticket, &r) {
		return c.health.Emit
	}
	return nil
}

// Paused keeps count of the calls that wait for their own callers.
func (w watched) Paused(delta int32) { w.cmd.paused.Add(delta) }
