package outbound

import (
	"cmp"
	"context"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// A cancellation and an answer wait for each other for this many steps at most. One long wait could be used
// up at once by a pause of our own process.
const handoverSteps, handoverStep = 100, time.Millisecond

// A handover keeps one request's cancellation from harming the next on the same HTTP/1 connection.
//
// After an answer with no body, net/http gives the connection to the next request before it returns the
// answer. If the first request is canceled in between, as a hedge's loser often is, that closes the
// connection and fails the second. So whichever of the answer and the cancellation comes second waits
// until RoundTrip has returned.
type handover struct {
	delayed  context.Context // ends after the caller's, and has none of its values
	cancel   context.CancelCauseFunc
	unlink   func() bool
	begun    atomic.Bool // the answer has, or the cancellation
	returned atomic.Bool
}

func (h *handover) link(caller context.Context) {
	h.delayed, h.cancel = context.WithCancelCause(context.Background())
	h.unlink = context.AfterFunc(caller, func() {
		h.awaitTurn()
		h.cancel(context.Cause(caller))
	})
	if caller.Err() != nil {
		h.cancel(context.Cause(caller))
	}
}

func (h *handover) awaitTurn() {
	if h.begun.Swap(true) {
		for step := 0; step < handoverSteps && !h.returned.Load(); step++ {
			time.Sleep(handoverStep)
		}
	}
}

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
