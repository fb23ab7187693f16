// Package rx joins Seawall to RxGo: feeds and calls become observables, and an observable of outcomes
// can drive a breaker.
//
// Every observable here completes when the context it was made with ends. Each observer is served on
// its own, so one that stalls harms no other, and can leave early by observing with
// [rxgo.WithContext]. Do that whenever an operator such as Take stops reading before the end.
//
// RxGo adds about 3 MB to a binary and hundreds of nanoseconds to an event, so the core does not use it.
package rx

import (
	"context"
	"fmt"
	"time"

	"github.com/reactivex/rxgo/v2"

	"github.com/seawall-go/seawall"
)

// Call is [seawall.Do] as an observable. It runs each time it is observed, and emits the result or the
// error, even if that comes because ctx has ended.
func Call[T any](
	ctx context.Context, cmd *seawall.Command, fn func(context.Context) (T, error), options ...seawall.Option[T],
) rxgo.Observable {
	return produce(ctx, func(ctx context.Context, next chan<- rxgo.Item) {
		if v, err := seawall.Do(ctx, cmd, fn, options...); err != nil {
			next <- rxgo.Error(err)
		} else {
			next <- rxgo.Of(v)
		}
	}, rxgo.WithBufferedChannel(1))
}

// Tick emits sample's result as soon as it is observed, and then at each interval. It skips the ticks
// that a slow observer misses. Tick(ctx, time.Second, eng.Statuses) is the state of every command.
func Tick[T any](ctx context.Context, every time.Duration, sample func() T) rxgo.Observable {
	return produce(ctx, func(ctx context.Context, next chan<- rxgo.Item) {
		if every <= 0 {
			rxgo.Error(fmt.Errorf("rx: the interval of Tick is %v, but must be positive", every)).SendContext(ctx, next)
			return
		}
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for ctx.Err() == nil {
			rxgo.Of(sample()).SendContext(ctx, next)
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	})
}

// produce runs fn for each observer, under a context that ends with ctx, and also ends with the observer's context.
func produce(ctx context.Context, fn rxgo.Producer, options ...rxgo.Option) rxgo.Observable {
	return rxgo.Defer([]rxgo.Producer{func(observer context.Context, next chan<- rxgo.Item) {
		ctx := ctx
		if observer.Done() != nil {
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(observer, cancel)()
		}
		fn(ctx, next)
	}}, options...)
}
