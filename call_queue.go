package seawall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/stream"
)

// beginSlowly takes the attempt past the rate limit and into its slots, where it may have to wait.
func (a *attempt) beginSlowly() error {
	a.start -= a.ticket.Held()
	a.ticket.SetWaiting(false)
	waited, err := a.passRate()
	if err == nil {
		waited, err = a.takeSlots(waited)
	}
	if refusal, ok := errors.AsType[*callError](err); ok {
		kind := stream.Rejected
		if refusal.kind == ErrLimited { //nolint:errorlint // it is our own
			kind |= stream.Limited
		}
		return a.refuse(kind, err, refusal.kind.Error())
	}
	if a.ticket.SetWaiting(true); waited || a.ticket.Held() > 0 {
		a.record.Queued = a.cmd.now() - a.start
	}
	a.watch()
	if err != nil {
		return a.end(err) // it ran out of time in the queue, or its caller left
	}
	return nil
}

// mayWait is how long the attempt may still wait for its turn. A hedge is not worth waiting for.
func (a *attempt) mayWait(now time.Duration) time.Duration {
	left := time.Duration(math.MaxInt64)
	if a.record.Kind.Has(stream.Hedge) {
		return 0
	}
	if a.settings.Timeout != Off {
		left = a.start + a.settings.Timeout - now
	}
	if a.callerDue != 0 {
		left = min(left, a.callerDue-now)
	}
	return left
}

// takeSlots takes a slot in the shared bulkhead, if any, and then in the command's own.
func (a *attempt) takeSlots(waited bool) (_ bool, err error) {
	r, shared := &a.record, a.settings.shared
	if shared != nil {
		if r.BulkheadInFlight, err = a.takeSlot(shared, &waited); err != nil {
			return waited, err
		}
	}
	if r.InFlight, err = a.takeSlot(a.cmd.slots, &waited); err != nil {
		if shared != nil {
			shared.Release()
		}
		return waited, err
	}
	if shared == nil {
		r.BulkheadInFlight = r.InFlight
	}
	a.holding = true
	return waited, nil
}

func (a *attempt) takeSlot(b *bulkhead.Bulkhead, waited *bool) (held int32, err error) {
	if held = b.Try(); held != 0 {
		return held, nil
	}
	slots, queue := b.Size()
	if held = a.evict(b, queue); held != 0 {
		return held, nil
	}
	if queue > 0 && !a.record.Kind.Has(stream.Hedge) {
		ctx, cancel := context.WithTimeout(a.parent, a.mayWait(a.cmd.now()))
		defer cancel()
		*waited = true
		if held, err = b.Wait(ctx); !errors.Is(err, bulkhead.ErrFull) {
			return held, err
		}
	}
	what := fmt.Sprintf("bulkhead full (%d calls running", slots)
	if queue > 0 {
		what += fmt.Sprintf(", %d queued", queue)
	}
	return 0, &callError{command: a.cmd.name, what: what + ")", kind: ErrRejected, local: true}
}

// evict takes the slot of a server's slow client, if there is one. With a queue, that slot may go to a call
// further ahead. The wait is for a client, so it is no part of the attempt's time.
func (a *attempt) evict(b *bulkhead.Bulkhead, queue int) (held int32) {
	began, name := a.cmd.now(), cmp.Or(a.settings.Bulkhead, a.cmd.name)
	for !a.record.Kind.Has(stream.Hedge) && bulkhead.Evict(a.parent, name) {
		if held = b.Try(); held != 0 || queue > 0 {
			break
		}
	}
	a.start += a.cmd.now() - began
	return held
}

// freeSlots frees the slots of an attempt that began under s.
func (c *Command) freeSlots(s *settings) {
	c.slots.Release()
	if s.shared != nil {
		s.shared.Release()
	}
}
