package seawall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/stream"
)

// maxFavor is how long a call may wait ahead of less important ones, at a limit that has no Queue.
const maxFavor = 2 * time.Second

// slots is the set of limits in which an attempt holds a place.
type slots uint8

const (
	ownSlot     slots = 1 << iota // under MaxConcurrent
	sharedSlot                    // in the shared bulkhead
	streamSlot                    // under MaxStreams
	limiterSlot                   // under the adaptive limit

	callSlots = ownSlot | sharedSlot | limiterSlot // held until the answer begins
)

// passes has an attempt's wait, and the slots that it took near a limit, where it matters whose they are.
type passes struct {
	own, shared, stream *bulkhead.Pass
	limited             *limited
	waited              bool
	queued              time.Duration
}

// noPasses stands for those of an attempt that has none. It is never changed.
var noPasses passes

// queued is how long the attempt waited for its turn.
func (a *attempt) queued() time.Duration {
	if a.passes == nil {
		return 0
	}
	return a.passes.queued
}

// queue takes the attempt past the rate limit and into its slots, where it may have to wait.
func (a *attempt) queue() ending {
	a.start -= a.ticket.Held()
	var p passes
	err := a.passRate(&p)
	if err == nil {
		err = a.passLimiter(&p)
	}
	if err == nil {
		err = a.takeSlots(&p)
	}
	if p.waited || err != nil || a.ticket.Held() > 0 {
		p.queued = a.cmd.now() - a.start
	}
	if p != noPasses {
		a.passes = new(p)
	}
	if refusal, ok := errors.AsType[*breaker.Refusal](err); ok {
		kind, cause := diagnose.Refused(refusal)
		return a.refuse(kind, err, cause)
	}
	if refusal, ok := errors.AsType[*callError](err); ok {
		a.release(callSlots | streamSlot)
		kind := stream.Rejected
		if refusal.kind == ErrLimited { //nolint:errorlint // it is our own
			kind |= stream.Limited
		}
		return a.refuse(kind, err, refusal.kind.Error())
	}
	if err != nil {
		return a.finish(err) // it ran out of time in the queue, or its caller left
	}
	return ending{}
}

// timeLeft is how long the attempt could still wait for its turn. A hedge is not worth waiting for.
func (a *attempt) timeLeft() time.Duration {
	if a.kind == stream.Hedge {
		return 0
	}
	now, left := a.cmd.now(), time.Duration(math.MaxInt64)
	if timeout := a.timeout(); timeout != Off {
		left = a.start + timeout - now
	}
	if a.callerDue != 0 {
		left = min(left, a.callerDue-now)
	}
	return left
}

// request describes the attempt to a limit with that many places in its queue. With none, it can only be waiting
// ahead of less important calls, and must keep time for its work or its fallback.
func (a *attempt) request(queue int) bulkhead.Request {
	r := bulkhead.Request{Context: a.parent, Patience: a.timeLeft(), Retry: a.kind == stream.Retry, Watcher: a.ticket}
	if queue <= 0 {
		r.Patience = min(r.Patience/2, maxFavor)
	}
	return r
}

// takeSlots takes a slot in each of the command's limits, from the one that is held longest.
func (a *attempt) takeSlots(p *passes) (err error) {
	if a.settings.MaxStreams != Off {
		if _, p.stream, err = a.takeSlot(a.cmd.streams.slots.Load(), p); err != nil {
			return err
		}
		a.slots |= streamSlot
	}
	if shared := a.settings.shared; shared != nil {
		if a.bulkheadInFlight, p.shared, err = a.takeSlot(shared, p); err != nil {
			return err
		}
		a.slots |= sharedSlot
	}
	if a.inFlight, p.own, err = a.takeSlot(a.cmd.slots, p); err != nil {
		return err
	}
	a.bulkheadInFlight = cmp.Or(a.bulkheadInFlight, a.inFlight)
	a.slots |= ownSlot
	return nil
}

func (a *attempt) takeSlot(b *bulkhead.Bulkhead, p *passes) (held int32, _ *bulkhead.Pass, _ error) {
	if held = b.Try(); held != 0 {
		return held, nil, nil
	}
	slots, queue := b.Size()
	a.evict(b, slots, queue)
	pass, err := b.Enter(a.request(queue))
	switch {
	case err == nil:
		p.waited = p.waited || pass.Waited
		return pass.Held, pass, nil
	case errors.Is(err, bulkhead.ErrExpired) && queue > 0:
		return 0, nil, context.DeadlineExceeded
	case !bulkhead.Refused(err):
		return 0, nil, err
	}
	what := fmt.Sprintf("bulkhead full (%d calls running", slots)
	if queue > 0 {
		what += fmt.Sprintf(", %d queued", queue)
	}
	return 0, nil, &callError{command: a.cmd.name, what: what + ")", kind: ErrRejected, local: true}
}

// evict frees the slot of a server's slow client, if b is full and has one. With a queue, that slot may go to a
// call further ahead. The wait is for a client, so it is no part of the attempt's time.
func (a *attempt) evict(b *bulkhead.Bulkhead, slots, queue int) {
	for a.kind != stream.Hedge && int(b.Held()) >= slots {
		began := a.cmd.now()
		freed := bulkhead.Evict(a.parent, cmp.Or(a.settings.Bulkhead, a.cmd.name))
		if a.start += a.cmd.now() - began; !freed || queue > 0 {
			return
		}
	}
}

// release frees those of the given slots that the attempt holds.
func (a *attempt) release(which slots) {
	held, p := a.slots&which, a.passes
	a.slots &^= which
	if p == nil {
		p = &noPasses
	}
	if held&ownSlot != 0 {
		a.cmd.slots.Release(p.own)
	}
	if held&sharedSlot != 0 {
		a.settings.shared.Release(p.shared)
	}
	if held&limiterSlot != 0 {
		p.limited.release()
	}
	if held&streamSlot != 0 {
		a.cmd.streams.slots.Load().Release(p.stream)
	}
}
