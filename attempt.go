package seawall

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/deadline"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// An attempt is one pass through breaker, bulkhead and timeout. It belongs to one goroutine at a time,
// and has exactly one outcome: begin gives it if it fails, and otherwise end does. This file is the
// way in, and outcome.go the way out.
type attempt struct {
	cmd      *Command
	settings *settings
	parent   context.Context
	final    bool // no retry or fallback can follow, so the outcome's record can say how the call ended

	ticket    *breaker.Ticket
	ctx       *deadline.Context[watched] // nil with no deadline of any kind
	holding   bool                       // it has its slots, and must free them
	lane      int
	start     time.Duration // on the bus's clock, if timed
	callerDue time.Duration // the caller's deadline on that clock, or 0
	record    stream.Record
}

// begin admits the attempt, or ends it with an error.
func (a *attempt) begin() error {
	c, s := a.cmd, a.settings
	a.lane = c.bus.Lane()
	if err := a.parent.Err(); err != nil {
		return a.refuse(stream.Canceled, err)
	}
	ticket, refusal := c.breaker.Admit()
	if refusal != nil {
		return a.refuse(stream.ShortCircuited, refusal)
	}
	a.ticket = ticket

	if due, ok := a.parent.Deadline(); ok {
		a.start = c.bus.Now()
		if a.callerDue = a.onBusClock(due); a.callerDue <= a.start {
			return a.refuse(stream.Canceled, context.DeadlineExceeded)
		}
	} else if s.timed {
		a.start = c.bus.Now()
	}
	if s.Policy == Adaptive && a.overLimit() {
		return a.shed()
	}
	if s.Timeout != Off || a.callerDue != 0 || s.timed && deadline.IsPausable(a.parent) {
		a.watch()
	}
	if !s.timed {
		return nil
	}
	if s.shared == nil {
		if a.record.InFlight = c.slots.Try(); a.record.InFlight != 0 {
			a.record.BulkheadInFlight, a.holding = a.record.InFlight, true
			return nil
		}
	}
	return a.takeSlots()
}

// watch sees to it that the attempt gets an outcome, even if its function never returns.
func (a *attempt) watch() {
	timeout := a.settings.Timeout
	if timeout == Off {
		timeout = limit.MaxDuration
	}
	due := a.start + timeout
	if a.callerDue != 0 && a.fair(a.callerDue-a.start) {
		due = min(due, a.callerDue)
	}
	a.ctx = a.cmd.engine.deadlines.Start(a.parent, a.lane, a.start, timeout, due, watched{a.cmd, a.ticket})
}

// context is what the function gets.
func (a *attempt) context() context.Context {
	if a.ctx == nil || a.settings.Timeout == Off && !deadline.IsPausable(a.parent) {
		return a.parent
	}
	return a.ctx
}

func (a *attempt) onBusClock(t time.Time) time.Duration {
	if t != t.Round(0) { // so t has a monotonic reading
		return t.Sub(a.cmd.bus.Start())
	}
	// The wall clock may have been set since the bus started.
	return a.start + min(time.Until(t), 1<<62)
}

func (a *attempt) overLimit() bool {
	c := a.cmd
	c.health.Refresh(a.start)
	load, _ := c.load()
	return load.InFlight-load.Parked >= int(c.breaker.Limit())
}

func (a *attempt) shed() error {
	return a.refuse(stream.ShortCircuited, &breaker.Refusal{Command: a.cmd.name})
}

// takeSlots takes a slot in the shared bulkhead, if any, and then in the command's own.
func (a *attempt) takeSlots() (err error) {
	r, shared, own := &a.record, a.settings.shared, a.cmd.slots
	if shared != nil {
		if r.BulkheadInFlight, err = a.takeSlot(shared); err != nil {
			return a.turnAway(shared, err)
		}
	}
	if r.InFlight, err = a.takeSlot(own); err != nil {
		if shared != nil {
			shared.Release()
		}
		return a.turnAway(own, err)
	}
	if shared == nil {
		r.BulkheadInFlight = r.InFlight
	}
	a.holding = true
	return nil
}

// freeSlots frees the slots of an attempt that began under s.
func (c *Command) freeSlots(s *settings) {
	c.slots.Release()
	if s.shared != nil {
		s.shared.Release()
	}
}

func (a *attempt) takeSlot(b *bulkhead.Bulkhead) (held int32, err error) {
	if held = b.Try(); held != 0 {
		return held, nil
	}
	return b.Wait(a.context())
}

// turnAway ends an attempt that got no slot in b.
func (a *attempt) turnAway(b *bulkhead.Bulkhead, err error) error {
	c := a.cmd
	if !errors.Is(err, bulkhead.ErrFull) {
		return a.end(err) // it ran out of time in the queue
	}
	if a.ctx != nil && a.ctx.Finish(a.start).Overran {
		return a.end(context.DeadlineExceeded)
	}
	// Slots that are mostly taken by callers' slow uploads say nothing against the dependency.
	if paused := c.paused.Load(); paused > 0 && 2*paused >= c.slots.Held() {
		return a.shed()
	}
	slots, queue := b.Size()
	what := fmt.Sprintf("bulkhead full (%d calls running", slots)
	if queue > 0 {
		what += fmt.Sprintf(", %d queued", queue)
	}
	return a.refuse(stream.Rejected, &callError{command: c.name, what: what + ")", kind: ErrRejected})
}

// refuse ends an attempt whose function will not run.
func (a *attempt) refuse(outcome stream.Kind, err error) error {
	a.record.Kind |= outcome
	a.record.At = a.start
	if refusal, ok := err.(*breaker.Refusal); ok && refusal.State == breaker.Closed { //nolint:errorlint // it is our own
		a.record.Kind |= stream.Shed
	}
	if a.final {
		a.record.Kind |= a.unanswered()
	}
	if a.cmd.publish(a.lane, a.ticket, &a.record) {
		a.cmd.health.Emit()
	}
	return err
}
