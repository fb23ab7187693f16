package deadline

import (
	"context"
	"sync/atomic"
)

// A signal is the part of a Context that is made on demand.
type signal struct {
	inner    context.Context // a child of the parent, used only for its channel
	cancel   context.CancelFunc
	pauses   atomic.Pointer[pauses]
	children atomic.Pointer[child] // the newest
}

// A child is a context to cancel. Whoever stops its link first has the right to do that.
type child struct {
	cancel   func()
	stop     func() bool
	unlinked atomic.Bool
	older    *child
}

// link has cancel called when the signal is raised or, on another goroutine, when the parent ends.
func (s *signal) link(cancel func()) (stop func() bool) {
	c := &child{cancel: cancel, stop: context.AfterFunc(s.inner, cancel)}
	for {
		newest := s.children.Load()
		// Children mostly leave in the reverse order of their coming, so this keeps the list short.
		for c.older = newest; c.older != nil && c.older.unlinked.Load(); c.older = c.older.older {
		}
		if s.children.CompareAndSwap(newest, c) {
			return c.unlink
		}
	}
}

func (c *child) unlink() bool {
	c.unlinked.Store(true)
	return c.stop()
}

// raise closes the channel and, as the standard contexts do, has canceled the children when it returns.
func (s *signal) raise() {
	var linked []*child
	if s.children.Load() != nil {
		for c := s.children.Swap(nil); c != nil; c = c.older {
			if !c.unlinked.Load() && c.unlink() {
				linked = append(linked, c)
			}
		}
	}
	s.cancel()
	for _, c := range linked {
		c.cancel()
	}
}
