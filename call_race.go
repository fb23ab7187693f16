package seawall

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/flight"
	"github.com/seawall-go/seawall/stream"
)

// A runner is an attempt whose function is on a goroutine of its own, and whose caller may leave first.
// Whichever of them sets parted second knows that the other has gone ahead: the caller then takes the
// result, or the goroutine cleans up.
type runner[T any] struct {
	call[T]
	attempt attempt // the goroutine uses only its command and settings
	ctx     context.Context
	wake    chan struct{}
	result  flight.Result[T]
	parted  atomic.Bool
}

// race is try on another goroutine, so that the caller can leave at the timeout or take a hedge's answer.
// It leaves the attempt that decided the call in a.
func (k *call[T]) race(a *attempt) (v T, err error) {
	wake, hedgeAfter := make(chan struct{}, 1), k.hedgeDelay(a)
	runners := [2]*runner[T]{k.launch(a, wake, hedgeAfter)}
	a.moved = true
	start := a.start
	defer dropAll(&runners)

	for gone := a.parent.Done(); ; {
		if gone == nil {
			<-wake // cheaper than a select
		} else {
			select {
			case <-wake:
			case <-gone:
			}
		}
		if hedgeAfter >= 0 && !runners[0].over() && k.cmd.now()-start >= hedgeAfter {
			runners[1], hedgeAfter = k.hedge(&runners[0].attempt, wake), Off
		}
		for i, r := range runners {
			if r == nil || !r.over() {
				continue
			}
			runners[i] = nil
			other := runners[1-i]
			r.attempt.final = r.attempt.final && other == nil
			v, err = r.collect()
			*a = r.attempt
			if a.record.Kind.Has(stream.Success|stream.BadRequest) || other == nil {
				k.learnLatency(a, a.record.At-start)
				return v, err
			}
			k.discard(v, err)
		}
	}
}

func (k *call[T]) launch(a *attempt, wake chan struct{}, wakeAfter time.Duration) *runner[T] {
	r := &runner[T]{call: *k, attempt: *a, ctx: a.context(), wake: wake}
	a.ctx.Wake(wake, wakeAfter)
	go r.work()
	return r
}

func (r *runner[T]) work() {
	r.result.Run(func() (T, error) { return r.invoke(r.ctx) }, r.finish)
}

func (r *runner[T]) finish() {
	if !r.parted.Swap(true) {
		select {
		case r.wake <- struct{}{}:
		default:
		}
		return
	}
	r.cmd.parked.Add(-1)
	r.cmd.freeSlots(r.attempt.settings)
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
	return r.parted.Load() || r.attempt.ctx.Expired() || r.attempt.parent.Err() != nil
}

// leave reports false if the function has returned, so that its result and slots are the caller's.
func (r *runner[T]) leave() bool {
	if r.parted.Load() {
		return false
	}
	if r.cmd.parked.Add(1); r.parted.Swap(true) {
		r.cmd.parked.Add(-1)
		return false
	}
	r.attempt.holding = false // the goroutine frees the slots
	return true
}

// collect ends the attempt with the function's result or, if that has not come, with the reason to leave.
func (r *runner[T]) collect() (v T, err error) {
	a := &r.attempt
	if r.leave() {
		return v, a.end(cmp.Or(a.parent.Err(), context.DeadlineExceeded))
	}
	defer a.abort()
	if p := r.result.Panic; p != nil {
		r.cmd.logPanic("an isolated call", p.Value, p.Stack)
	}
	v, err = r.result.Get()
	return v, a.end(keep(a, v, err))
}

// dropAll ends the attempts that are still running when a call is decided, or panics.
func dropAll[T any](runners *[2]*runner[T]) {
	for _, r := range runners {
		if r == nil {
			continue
		}
		left := r.leave()
		r.attempt.final = false
		if _ = r.attempt.end(errSuperseded); !left {
			r.dispose()
		}
	}
}
