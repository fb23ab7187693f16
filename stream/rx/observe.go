package rx

import (
	"context"
	"sync/atomic"

	"github.com/reactivex/rxgo/v2"

	"github.com/seawall-go/seawall/stream"
)

// Observe is a feed as an observable of T. It completes when ctx ends or the engine closes. The name
// identifies its subscriptions in logs.
//
// RxGo starts an observer in the background, some time after it was asked to. So that nothing is missed
// meanwhile, the first observer gets every value since Observe returned. Later ones start when they join.
func Observe[T any](ctx context.Context, name string, feed stream.Feed[T]) rxgo.Observable {
	var first atomic.Pointer[tap]
	first.Store(openTap(ctx, name, feed))
	return produce(ctx, func(ctx context.Context, next chan<- rxgo.Item) {
		t := first.Swap(nil)
		if t == nil {
			t = openTap(ctx, name, feed)
		}
		t.pour(ctx, next)
	})
}

// A tap is a subscription whose values wait in its queue until there is an observer to take them.
type tap struct {
	sub      *stream.Subscription
	err      error
	close    context.CancelFunc
	observer chan chan<- rxgo.Item
}

func openTap[T any](ctx context.Context, name string, feed stream.Feed[T]) *tap {
	ctx, cancel := context.WithCancel(ctx)
	t := &tap{close: cancel, observer: make(chan chan<- rxgo.Item, 1)}
	var next chan<- rxgo.Item
	t.sub, t.err = feed.Subscribe(ctx, name, func(v T) {
		if next == nil {
			select {
			case next = <-t.observer:
			case <-ctx.Done():
				return
			}
		}
		if item := rxgo.Of(v); !item.SendNonBlocking(next) { // cheaper, if the observer is waiting
			item.SendContext(ctx, next)
		}
	})
	return t
}

func (t *tap) pour(ctx context.Context, next chan<- rxgo.Item) {
	defer t.close()
	if t.err != nil {
		rxgo.Error(t.err).SendContext(ctx, next)
		return
	}
	defer context.AfterFunc(ctx, t.close)()
	t.observer <- next
	<-t.sub.Done()
}
