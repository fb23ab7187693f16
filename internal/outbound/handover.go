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
	ctx      context.Context // ends after the caller's
	cancel   context.CancelCauseFunc
	unlink   func() bool
	trace    httptrace.ClientTrace
	begun    atomic.Bool // the answer has, or the cancellation
	returned atomic.Bool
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
	choosing sync.Once
	starting sync.Once
	own      atomic.Bool // it ends through the handover
	handover atomic.Pointer[handover]
}

// choose decides, the first time, whether the context ends through the handover.
func (c *tripContext) choose(own bool) bool {
	c.choosing.Do(func() { c.own.Store(own) })
	return c.own.Load()
}

func (c *tripContext) start() *handover {
	c.starting.Do(func() {
		h := new(handover)
		h.ctx, h.cancel = context.WithCancelCause(context.WithoutCancel(c.Context))
		h.unlink = context.AfterFunc(c.Context, func() {
			h.awaitTurn()
			h.cancel(context.Cause(c.Context))
		})
		if c.Context.Err() != nil {
			h.cancel(context.Cause(c.Context))
		}
		c.trip.follow(h, httptrace.ContextClientTrace(c.Context))
		c.handover.Store(h)
	})
	return c.handover.Load()
}

func (c *tripContext) Done() <-chan struct{} {
	if c.choose(c.trip.ConnectLimit > 0) {
		return c.start().ctx.Done()
	}
	return c.Context.Done()
}

func (c *tripContext) Err() error {
	if !c.own.Load() {
		return c.Context.Err()
	}
	if err := c.start().ctx.Err(); err != nil {
		return cmp.Or(c.Context.Err(), err)
	}
	return nil
}

// traced has a value for no key but httptrace's, which is not exported.
var traced = httptrace.WithClientTrace(context.Background(), new(httptrace.ClientTrace))

func (c *tripContext) Value(key any) any {
	if traced.Value(key) != nil {
		c.choose(true)
		return &c.start().trace
	}
	if h := c.handover.Load(); h != nil && c.own.Load() {
		return h.ctx.Value(key)
	}
	return c.Context.Value(key)
}
