package stream

import (
	"context"
	"sync/atomic"
)

// A Subscription is one subscriber's hold on a feed.
type Subscription struct {
	hub     *Hub
	name    string
	cancel  context.CancelFunc
	done    chan struct{}
	dropped atomic.Uint64
	bytes   atomic.Int64 // that its queue takes
	discard func()       // empties its queue
}

// Close ends the subscription and discards its queue. It does not wait, so a handler may call it.
func (s *Subscription) Close() { s.cancel() }

// Done is closed once the subscription has ended and its handler has returned for the last time.
func (s *Subscription) Done() <-chan struct{} { return s.done }

// Dropped counts the values that found the queue full.
func (s *Subscription) Dropped() uint64 { return s.dropped.Load() }

func (s *Subscription) drop(n int) {
	if n > 0 {
		s.dropped.Add(uint64(n))
		s.hub.dropped.Add(uint64(n))
	}
}

// account notes that the queue has grown or shrunk.
func (s *Subscription) account(bytes int) {
	s.bytes.Add(int64(bytes))
	s.hub.bytes.Add(int64(bytes))
}
