package stream

import (
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// A Subscription is one subscriber's hold on a feed.
type Subscription struct {
	hub     *Hub
	name    string
	cancel  context.CancelFunc
	done    chan struct{}
	dropped atomic.Uint64
}

// Close ends the subscription and discards its queue. It does not wait, so a handler may call it.
func (s *Subscription) Close() { s.cancel() }

// Done is closed once the subscription has ended and its handler has returned for the last time.
func (s *Subscription) Done() <-chan struct{} { return s.done }

// Dropped counts the values that found the queue full.
func (s *Subscription) Dropped() uint64 { return s.dropped.Load() }

// A queue holds at most size values, beside the batch that its handler is working through.
type queue[T any] struct {
	*Subscription
	size     int
	handle   func(T)
	wake     chan struct{}
	panicked bool

	mu      sync.Mutex
	waiting []T
}

func (q *queue[T]) push(values []T) {
	q.mu.Lock()
	wasEmpty := len(q.waiting) == 0
	fit := min(len(values), q.size-len(q.waiting))
	q.waiting = append(q.waiting, values[:fit]...)
	q.mu.Unlock()

	if lost := uint64(len(values) - fit); lost > 0 {
		q.dropped.Add(lost)
		q.hub.dropped.Add(lost)
	}
	if wasEmpty {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

func (q *queue[T]) serve(ctx context.Context) {
	var batch []T
	for last := false; !last; {
		select {
		case <-ctx.Done():
			return
		case <-q.hub.closing:
			last = true
		case <-q.wake:
		}
		q.mu.Lock()
		batch, q.waiting = q.waiting, batch[:0]
		q.mu.Unlock()
		for next := 0; next < len(batch) && ctx.Err() == nil; {
			q.deliver(ctx, batch, &next)
		}
		clear(batch)
	}
}

// deliver handles values from *next on, and returns early after one that panics.
func (q *queue[T]) deliver(ctx context.Context, batch []T, next *int) {
	defer func() {
		// Only the first is logged: a broken handler may panic on every call's event.
		if p := recover(); p != nil && !q.panicked {
			q.panicked = true
			q.hub.log.Error("seawall: subscriber panicked", "subscriber", q.name, "panic", p, "stack", string(debug.Stack()))
		}
	}()
	for *next < len(batch) && ctx.Err() == nil {
		*next++
		q.handle(batch[*next-1])
	}
}
