package breaker

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/limit"
)

// heldCalls wait for their turn, in the order of any other limit. The breaker's lock guards them.
type heldCalls struct {
	bulkhead.Line[*waiter]
	timer *time.Timer // for the next turn that no outcome brings
}

// A waiter is a held call. Its ticket is set, or left nil for a refusal, before done is closed.
type waiter struct {
	pass   *bulkhead.Pass
	since  time.Duration
	ticket *Ticket
	done   chan struct{}
}

func (h *heldCalls) answer(w *waiter) {
	h.Remove(w.pass)
	close(w.done)
}

func (h *heldCalls) refuseAll() {
	for h.Len() > 0 {
		h.answer(h.Last())
	}
}

// admit lets a call through, now or after a short wait, or returns nil.
func (a *adaptive) admit(ctx context.Context, g *gate) *Ticket {
	if a.unfollowed.Add(-1) >= 0 {
		return &g.ordinary
	}
	b := a.breaker
	b.mu.Lock()
	at := b.group.bus.Now()
	now := at.Seconds()
	var ticket *Ticket
	turn := a.nextTurn(now)
	doubts, stalled := a.doubts(), a.limiter.stalled
	if a.throttling() && a.held.Len() == 0 && turn <= now && !doubts && a.limiter.limit == 0 {
		ticket = a.issue(at)
	}
	b.mu.Unlock()
	if doubts {
		ticket = b.spares(ctx, stalled)
	}
	if ticket != nil {
		return ticket
	}

	callerCanWait := time.Duration(math.MaxInt64)
	if deadline, ok := ctx.Deadline(); ok {
		callerCanWait = seconds(maxHold * time.Until(deadline).Seconds())
	}
	return a.hold(ctx, callerCanWait, g.forcedClosed || ctx.Err() != nil)
}

func (a *adaptive) throttling() bool { return a.breaker.gate.Load().throttle == throttle(a) }

// holdForFleet holds calls through the start of a run of errors on other instances, since that may be a blip.
func (a *adaptive) holdForFleet(since time.Duration, failing bool) {
	if a.fleetHoldUntil = 0; failing {
		a.fleetHoldUntil = since.Seconds() + maxHold*min(cmp.Or(a.limiter.timeout, 1), 1)
		a.skip(0)
	}
	a.serveHeld()
}

// patience is how long a call may be held. Under overload a wait would only add to the latency, unless it is
// at the expense of calls that matter less.
func (a *adaptive) patience(p *bulkhead.Pass, now float64) float64 {
	switch l := &a.limiter; {
	case a.doubts() || now < a.fleetHoldUntil || a.held.Outranks(p):
		return l.holdTime()
	case l.shedding(now):
		return 0
	default:
		return min(l.holdTime(), l.target(now))
	}
}

// endWait decides on a call that can wait no longer. It goes ahead if only the fleet was holding it. If it has
// waited its full time for the limit, the others would too, so they are refused unless they outrank recent calls.
func (a *adaptive) endWait(w *waiter, fullTime bool) *Ticket {
	at := a.breaker.group.bus.Now()
	switch {
	case a.doubts() || !a.throttling():
	case !a.limiter.full(at.Seconds()):
		return a.let(w, at)
	case fullTime:
		a.limiter.shed(at.Seconds())
		for h := &a.held; h.Len() > 0 && !h.Outranks(h.Last().pass); {
			h.answer(h.Last())
		}
	}
	return nil
}

// let issues the ticket of a call that has met the limit.
func (a *adaptive) let(w *waiter, at time.Duration) *Ticket {
	a.held.Start(w.pass)
	t := a.issue(at)
	t.followed.pass, t.followed.held = w.pass, at-w.since
	return t
}

// hold waits for the call's turn. A call that must not wait goes ahead of it.
func (a *adaptive) hold(ctx context.Context, callerCanWait time.Duration, mustNotWait bool) *Ticket {
	b, w := a.breaker, &waiter{pass: bulkhead.NewPass(ctx)}
	b.mu.Lock()
	defer b.mu.Unlock()
	a.held.Meet(w.pass)
	w.since = b.group.bus.Now()
	patience := seconds(a.patience(w.pass, w.since.Seconds()))
	switch {
	case !a.throttling():
		return nil
	case a.held.Len() == 0 && a.nextTurn(w.since.Seconds()) <= w.since.Seconds():
		return a.let(w, w.since)
	case patience <= 0 || a.held.Len() >= limit.Waiters:
		return a.endWait(w, true)
	case mustNotWait:
		return a.let(w, w.since)
	}
	w.done = make(chan struct{})
	a.held.Push(w.pass, w)
	a.serveHeld()

	b.mu.Unlock()
	expiry, expired := time.NewTimer(min(patience, callerCanWait)), false
	select {
	case <-w.done:
	case <-ctx.Done():
	case <-expiry.C:
		expired = true
	}
	expiry.Stop()
	b.mu.Lock()

	if a.held.Remove(w.pass); w.ticket == nil && expired {
		return a.endWait(w, patience <= callerCanWait)
	}
	return w.ticket
}

// serveHeld lets through the held calls whose turn has come.
func (a *adaptive) serveHeld() {
	h, b := &a.held, a.breaker
	if h.Len() > 0 && !a.throttling() {
		h.refuseAll()
	}
	for h.Len() > 0 {
		at := b.group.bus.Now()
		if wait := a.nextTurn(at.Seconds()) - at.Seconds(); wait > 0 {
			a.serveLater(seconds(wait))
			return
		}
		w := h.First(a.trouble != nil) // older calls may belong to a batch that is itself the trouble
		w.ticket = a.let(w, at)
		h.answer(w)
	}
}

func (a *adaptive) serveLater(wait time.Duration) {
	if a.held.timer != nil {
		a.held.timer.Reset(wait)
		return
	}
	a.held.timer = time.AfterFunc(wait, func() {
		a.breaker.mu.Lock()
		defer a.breaker.mu.Unlock()
		a.serveHeld()
	})
}
