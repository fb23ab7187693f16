package breaker

import (
	"container/list"
	"context"
	"math"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
)

// heldCalls wait for their turn, oldest first. The breaker's lock guards them.
type heldCalls struct {
	waiters list.List   // of *waiter
	timer   *time.Timer // for the next turn that no outcome brings
}

// A waiter is a held call. Its ticket is set, or left nil for a refusal, before done is closed.
type waiter struct {
	since  time.Duration
	ticket *Ticket
	done   chan struct{}
}

func (h *heldCalls) len() int { return h.waiters.Len() }

func (h *heldCalls) refuseAll() {
	for h.len() > 0 {
		close(h.waiters.Remove(h.waiters.Front()).(*waiter).done)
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
	if a.throttling() && a.held.len() == 0 && turn <= now && !doubts {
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

// patience is how long a call may be held. Under overload a wait would only add to the latency.
func (a *adaptive) patience(now float64) float64 {
	switch l := &a.limiter; {
	case a.trouble != nil || l.stalled:
		return l.holdTime()
	case l.shedding(now):
		return 0
	default:
		return min(l.holdTime(), l.target(now))
	}
}

// turnedAway notes that a call has waited in vain. If that was for the limit, the rest would too.
func (a *adaptive) turnedAway(now float64) {
	if a.trouble == nil && !a.limiter.stalled {
		a.limiter.shed(now)
		a.held.refuseAll()
	}
}

// hold waits for the call's turn. A call that must not wait goes ahead of it.
func (a *adaptive) hold(ctx context.Context, callerCanWait time.Duration, mustNotWait bool) *Ticket {
	b := a.breaker
	b.mu.Lock()
	defer b.mu.Unlock()
	w := &waiter{since: b.group.bus.Now(), done: make(chan struct{})}
	patience := seconds(a.patience(w.since.Seconds()))
	switch {
	case !a.throttling():
		return nil
	case a.held.len() == 0 && a.nextTurn(w.since.Seconds()) <= w.since.Seconds():
		return a.issue(w.since)
	case patience <= 0 || a.held.len() >= limit.Waiters:
		a.turnedAway(w.since.Seconds())
		return nil
	case mustNotWait:
		return a.issue(w.since)
	}
	place := a.held.waiters.PushBack(w)
	a.serveHeld()

	b.mu.Unlock()
	expiry := time.NewTimer(min(patience, callerCanWait))
	select {
	case <-w.done:
	case <-ctx.Done():
	case <-expiry.C:
	}
	expiry.Stop()
	b.mu.Lock()

	if a.held.waiters.Remove(place); w.ticket == nil && b.group.bus.Now() >= w.since+patience {
		a.turnedAway(a.now())
	}
	return w.ticket
}

// serveHeld lets through the held calls whose turn has come.
func (a *adaptive) serveHeld() {
	h, b := &a.held, a.breaker
	if h.len() > 0 && !a.throttling() {
		h.refuseAll()
	}
	for h.len() > 0 {
		at := b.group.bus.Now()
		if wait := a.nextTurn(at.Seconds()) - at.Seconds(); wait > 0 {
			a.serveLater(seconds(wait))
			return
		}
		next := h.waiters.Front()
		if a.trouble != nil {
			next = h.waiters.Back() // older calls may belong to a batch that is itself the trouble
		}
		w := h.waiters.Remove(next).(*waiter)
		w.ticket = a.issue(at)
		w.ticket.followed.held = at - w.since
		close(w.done)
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
