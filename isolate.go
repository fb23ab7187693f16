package seawall

import (
	"context"
	"sync/atomic"

	"github.com/seawall-go/seawall/internal/flight"
)

// An isolated call is a function on its own goroutine, and a caller that may leave first. Whichever of
// them sets parted second knows that the other has gone ahead: the caller then takes the result, or
// the goroutine cleans up.
type isolated[T any] struct {
	call[T]
	ctx      context.Context
	settings *settings
	result   flight.Result[T]
	parted   atomic.Bool
	done     chan struct{}
}

// isolate is try on another goroutine.
func (k *call[T]) isolate(a *attempt) (v T, err error) {
	w := &isolated[T]{call: *k, ctx: a.context(), settings: a.settings, done: make(chan struct{})}
	go w.work()
	select {
	case <-w.done:
	case <-w.ctx.Done():
		a.cmd.abandoned.Add(1)
		if !w.parted.Swap(true) {
			a.holding = false // the goroutine frees the slots
			return v, a.end(w.ctx.Err())
		}
		a.cmd.abandoned.Add(-1)
	}

	defer a.abort()
	if p := w.result.Panic; p != nil {
		a.cmd.logPanic("an isolated call", p.Value, p.Stack)
	}
	v, err = w.result.Get()
	return v, a.end(err)
}

func (w *isolated[T]) work() {
	w.result.Run(func() (T, error) { return w.invoke(w.ctx) }, w.finish)
}

func (w *isolated[T]) finish() {
	if !w.parted.Swap(true) {
		close(w.done)
		return
	}
	w.cmd.abandoned.Add(-1)
	w.cmd.freeSlots(w.settings)
	defer w.cmd.contain("the release of a late result")
	if p := w.result.Panic; p != nil {
		w.cmd.logPanic("an isolated call whose caller had left", p.Value, p.Stack)
	} else {
		w.discard(w.result.Value, w.result.Err)
	}
}
