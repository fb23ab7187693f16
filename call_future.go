package seawall

import (
	"context"

	"github.com/seawall-go/seawall/internal/flight"
)

// A Future is a call that runs in the background.
type Future[T any] struct {
	done   chan struct{}
	result flight.Result[T]
}

// Go starts [Do] on a goroutine of its own. Cancel ctx to stop it.
func Go[T any](ctx context.Context, c *Command, fn func(context.Context) (T, error), options ...Option[T]) *Future[T] {
	j := job[T]{cmd: c, do: fn}
	j.apply(options)
	f := &Future[T]{done: make(chan struct{})}
	go f.result.Run(func() (T, error) {
		v, e := j.execute(ctx)
		return v, e.err
	}, func() {
		if p := f.result.Panic; p != nil {
			c.logPanic("a background call", p.Value, p.Stack) // nobody may ever wait for it
		}
		close(f.done)
	})
	return f
}

// Done is closed when the call has ended.
func (f *Future[T]) Done() <-chan struct{} { return f.done }

// Wait returns the call's result once it has one, or panics as the call did.
func (f *Future[T]) Wait() (T, error) {
	<-f.done
	return f.result.Get()
}
