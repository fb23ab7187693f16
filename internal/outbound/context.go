package outbound

import (
	"cmp"
	"context"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

// A tripContext is the caller's context with a handover and the trip's trace. It makes them when the base
// transport asks for the trace, as net/http does before anything else.
//
// A base that first asks for Done can cancel the request by itself, which no handover could delay. It gets the
// caller's Done, which costs nothing.
type tripContext struct {
	context.Context
	trip     *Trip
	progress atomic.Pointer[progress]
	starting sync.Once
	ends     atomic.Int32 // 0 until it is decided
}

// How a tripContext ends.
const (
	withCaller = iota + 1
	throughHandover
)

// decide reports whether the context ends through the handover. The first call's wish holds.
func (c *tripContext) decide(wish int32) bool {
	if c.ends.Load() == 0 {
		c.ends.CompareAndSwap(0, wish)
	}
	return c.ends.Load() == throughHandover
}

func (c *tripContext) start() *progress {
	c.starting.Do(func() {
		p := &progress{Trip: c.trip}
		p.link(c.Context)
		p.follow(httptrace.ContextClientTrace(c.Context))
		c.progress.Store(p)
	})
	return c.progress.Load()
}

func (c *tripContext) Done() <-chan struct{} {
	wish := int32(withCaller)
	if c.trip.ConnectLimit > 0 {
		wish = throughHandover // it must be able to cancel itself
	}
	if c.decide(wish) {
		return c.start().delayed.Done()
	}
	return c.Context.Done()
}

func (c *tripContext) Err() error {
	if c.ends.Load() != throughHandover {
		return c.Context.Err()
	}
	if err := c.start().delayed.Err(); err != nil {
		return cmp.Or(c.Context.Err(), err)
	}
	return nil
}

// traced has a value for no key but httptrace's, which is not exported.
var traced = httptrace.WithClientTrace(context.Background(), new(httptrace.ClientTrace))

func (c *tripContext) Value(key any) any {
	if traced.Value(key) != nil {
		c.decide(throughHandover)
		return &c.start().trace
	}
	if c.ends.Load() == throughHandover {
		if own := c.start().delayed.Value(key); own != nil { // the context package is looking for it
			return own
		}
	}
	return c.Context.Value(key)
}
