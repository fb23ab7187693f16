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

// slots is the set of limits in which an attempt holds a place.
type slots uint8

const (
	ownSlot    slots = 1 << iota // under MaxConcurrent
	sharedSlot                   // in the shared bulkhead
	streamSlot                   // under MaxStreams

	callSlots = ownSlot | sharedSlot // held until the answer begins
)

// queue takes the attempt past the rate limit and into its slots, where it may have to wait.
func (a *attempt) queue() ending {
	a.start -= a.ticket.Held()
	a.ticket.SetWaiting(false)
	waited, err := a.passRate()
	if err == nil {
		err = a.takeSlots(&waited)
	}
	if refusal, ok := errors.AsType[*callError](err); ok {
		a.release(callSlots | streamSlot)
		kind := stream.Rejected
		if refusal.kind == ErrLimited { //nolint:errorlint // it is our own
			kind |= stream.Limited
		}
		return a.refuse(kind, err, refusal.kind.Error())
	}
	if a.ticket.SetWaiting(true); waited || a.ticket.Held() > 0 {
		a.queued = a.cmd.now() - a.start
	}
	if err != nil {
		return a.finish(err) // it ran out of time in the queue, or its caller left
	}
	return ending{}
}

// mayWait is how long the attempt may still wait for its turn. A hedge is not worth waiting for.
func (a *attempt) mayWait(now time.Duration) time.Duration {
	left := time.Duration(math.MaxInt64)
	if a.kind == stream.Hedge {
		return 0
	}
	if timeout := a.timeout(); timeout != Off {
		left = a.start + timeout - now
	}
	if a.callerDue != 0 {
		left = min(left, a.callerDue-now)
	}
	return left
}

// takeSlots takes a slot in each of the command's limits, from the one that is held longest.
func (a *attempt) takeSlots(waited *bool) (err error) {
	if a.settings.MaxStreams != Off {
		if _, err = a.takeSlot(a.cmd.streams.slots.Load(), waited); err != nil {
			return err
		}
		a.slots |= streamSlot
	}
	if shared := a.settings.shared; shared != nil {
		if a.bulkheadInFlight, err = a.takeSlot(shared, waited); err != nil {
			return err
		}
		a.slots |= sharedSlot
	}
	if a.inFlight, err = a.takeSlot(a.cmd.slots, waited); err != nil {
		return err
	}
	a.bulkheadInFlight = cmp.Or(a.bulkheadInFlight, a.inFlight)
	a.slots |= ownSlot
	return nil
}

func (a *attempt) takeSlot(b *bulkhead.Bulkhead, waited *bool) (held int32, err error) {
	if held = b.Try(); held != 0 {
		return held, nil
	}
	slots, queue := b.Size()
	if held = a.evict(b, queue); held != 0 {
		return held, nil
	}
	if queue > 0 && a.kind != stream.Hedge {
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
	for a.kind != stream.Hedge && bulkhead.Evict(a.parent, name) {
		if held = b.Try(); held != 0 || queue > 0 {
			break
		}
	}
	a.start += a.cmd.now() - began
	return held
}

// release frees those of the given slots that the attempt holds.
func (a *attempt) release(which slots) {
	held := a.slots & which
	a.slots &^= which
	if held&ownSlot != 0 {
		a.cmd.slots.Release()
	}
	if held&sharedSlot != 0 {
		a.settings.shared.Release()
	}
	if held&streamSlot != 0 {
		a.cmd.streams.slots.Load().Release()
	}
}
