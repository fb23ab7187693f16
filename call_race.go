package seawall

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/flight"
	"github.com/seawall-go/seawall/stream"
)

// A runner is an attempt whose function is on a goroutine of its own, and whose caller may leave first. The
// caller and the goroutine each set done. If the goroutine is the second to do so, it releases the result.
type runner[T any] struct {
	job[T]
	waker
	call   *Call
	slots  attempt // a copy, for the slots that the goroutine frees if the caller has left
	result flight.Result[T]
	more   bool
	done   atomic.Bool
}

// A waker tells a caller to look at its runners: when one returns, when one is due, and when it is time to hedge.
type waker struct {
	signal chan struct{}
	at     time.Duration // of the hedge, or 0
}

func (w *waker) wake() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

// race is try on another goroutine, so that the caller can leave at the timeout or take a hedge's answer.
func (j *job[T]) race(a *attempt) (T, ending) {
	w := waker{signal: make(chan struct{}, 1)}
	if delay := j.hedgeDelay(a); delay >= 0 {
		w.at = a.start + max(delay, 1)
	}
	runners := [2]*runner[T]{j.launch(a, w)}
	defer dropAll(&runners)
	// A hedge's refusal waits for the first attempt, which may be what caused it, as when both delete one row.
	var spare T
	var refusal ending

	for gone := a.parent.Done(); ; {
		if gone == nil {
			<-w.signal // cheaper than a select
		} else {
			select {
			case <-w.signal:
			case <-gone:
			}
		}
		if w.at != 0 && !runners[0].over() && j.cmd.now() >= w.at {
			w.at = 0
			runners[1] = j.hedge(a, w)
		}
		for i, r := range runners {
			if r == nil || !r.over() {
				continue
			}
			runners[i] = nil
			v, e := r.collect()
			answered, last := e.kind.Has(stream.Success|stream.Began|stream.BadRequest), runners[1-i] == nil
			switch {
			case answered && e.err != nil && i == 1 && !last:
				spare, refusal = v, e
			case !answered && !last:
				j.discard(v, e.err)
			case !answered && refusal.err != nil:
				j.discard(v, e.err)
				return spare, refusal
			default:
				if refusal.err != nil {
					j.discard(spare, refusal.err)
				}
				j.learnLatency(e, a.start)
				return v, e
			}
		}
	}
}

func (j *job[T]) launch(a *attempt, w waker) *runner[T] {
	r := &runner[T]{job: *j, waker: w, slots: *a}
	r.call = a.begin(&r.waker)
	go r.work()
	return r
}

func (r *runner[T]) work() {
	r.result.Run(func() (v T, err error) {
		v, r.more, err = r.invoke(r.call)
		return v, err
	}, r.finish)
}

func (r *runner[T]) finish() {
	if !r.done.Swap(true) {
		r.wake()
		return
	}
	r.cmd.parked.Add(-1)
	r.slots.release(callSlots | streamSlot)
	r.dispose()
}

// dispose deals with a result that nobody is waiting for.
func (r *runner[T]) dispose() {
	defer r.cmd.contain("the release of a late result")
	if p := r.result.Panic; p != nil {
		r.cmd.logPanic("an isolated call whose caller had left", p.Value, p.Stack)
	} else {
		r.discard(r.result.Value, r.result.Err)
	}
}

// over reports whether there is no more reason to wait for the runner.
func (r *runner[T]) over() bool {
	return r.done.Load() || r.call.ctx.is(expired) || r.call.parent.Err() != nil
}

// leave ends the attempt with the reason to stop waiting for it. It reports false, and does nothing, if the
// function has returned.
func (r *runner[T]) leave(reason error) (_ ending, left bool) {
	if r.done.Load() {
		return ending{}, false
	}
	r.call.mu.Lock()
	defer r.call.mu.Unlock()
	if r.cmd.parked.Add(1); r.done.Swap(true) {
		r.cmd.parked.Add(-1)
		return ending{}, false
	}
	r.call.slots = 0 // the goroutine frees them
	return r.call.end(reason, false), true
}

// collect ends the attempt with the function's result or, if that has not come, with the reason to leave.
func (r *runner[T]) collect() (v T, _ ending) {
	if e, left := r.leave(cmp.Or(r.call.parent.Err(), context.DeadlineExceeded)); left {
		return v, e
	}
	if p := r.result.Panic; p != nil {
		r.cmd.logPanic("an isolated call", p.Value, p.Stack)
		_ = r.call.End(errPanicked)
	}
	v, err := r.result.Get()
	return r.settle(r.call, v, r.more, err)
}

// dropAll ends the attempts that are still running when a call is decided, or panics.
func dropAll[T any](runners *[2]*runner[T]) {
	for _, r := range runners {
		if r == nil {
			continue
		}
		if _, left := r.leave(errSuperseded); !left {
			_ = r.call.End(errSuperseded)
			r.dispose()
		}
	}
}
