package deadline

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
)

// extras are the parts of a Context that most calls never need.
type extras struct {
	pauses atomic.Pointer[pauses]

	mu       sync.Mutex
	children list.List // of *child
}

// A child is a context to cancel. Whoever stops its link to the parent first has the right to do that.
type child struct {
	cancel func()
	stop   func() bool
}

func (c *Context[C]) extended() *extras {
	s := c.signaled()
	if s.extras.Load() == nil {
		s.extras.CompareAndSwap(nil, new(extras))
	}
	return s.extras.Load()
}

// AfterFunc lets the context package link children to c without a goroutine for each.
func (c *Context[C]) AfterFunc(cancel func()) (stop func() bool) {
	x := c.extended()
	linked := &child{cancel: cancel, stop: context.AfterFunc(c.parent, cancel)}
	x.mu.Lock()
	defer x.mu.Unlock()
	place := x.children.PushBack(linked)
	if c.state.Load()&ended != 0 {
		go c.notify() // not here, since the context package holds the child's lock
	}
	return func() bool {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.children.Remove(place)
		return linked.stop()
	}
}

func (x *extras) cancelChildren() {
	for x != nil {
		x.mu.Lock()
		if x.children.Len() == 0 {
			x.mu.Unlock()
			return
		}
		linked := x.children.Remove(x.children.Front()).(*child)
		x.mu.Unlock()
		if linked.stop() {
			linked.cancel()
		}
	}
}
