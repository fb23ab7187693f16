package deadline

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
)

// A signal is the part of a Context that is made on demand.
type signal struct {
	inner    context.Context // a child of the parent, used only for its channel
	cancel   context.CancelFunc
	pauses   atomic.Pointer[pauses]
	children atomic.Pointer[children]
}

type children struct {
	mu   sync.Mutex
	list list.List // of *child
}

// A child is a context to cancel. Whoever stops its link first has the right to do that.
type child struct {
	cancel func()
	stop   func() bool
}

// link has cancel called when the signal is raised or, on another goroutine, when the parent ends.
func (s *signal) link(cancel func()) (stop func() bool) {
	if s.children.Load() == nil {
		s.children.CompareAndSwap(nil, new(children))
	}
	all, c := s.children.Load(), &child{cancel: cancel, stop: context.AfterFunc(s.inner, cancel)}
	all.mu.Lock()
	defer all.mu.Unlock()
	place := all.list.PushBack(c)
	return func() bool {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.list.Remove(place)
		return c.stop()
	}
}

// raise closes the channel and, as the standard contexts do, has canceled the children when it returns.
func (s *signal) raise() {
	var linked []*child
	if all := s.children.Load(); all != nil {
		all.mu.Lock()
		for all.list.Len() > 0 {
			if c := all.list.Remove(all.list.Front()).(*child); c.stop() {
				linked = append(linked, c)
			}
		}
		all.mu.Unlock()
	}
	s.cancel()
	for _, c := range linked {
		c.cancel()
	}
}
