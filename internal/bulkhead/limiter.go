package bulkhead

import (
	"cmp"
	"runtime"
	"time"

	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// defaultPatience is how long a call with no known deadline waits, unless calls take longer.
	defaultPatience = 450 * time.Millisecond
	// maxCautiousWait is how long a call waits at a limit for which there is no evidence yet. Then it goes ahead.
	maxCautiousWait = 400 * time.Millisecond
	// shedFor is how long after a refusal the queue stays short, and limitFor how long after a wait the limit lasts.
	shedFor  = time.Second
	limitFor = 5 * time.Second

	patienceMemory = 8 // calls
	// The short queue grows by one for each call that finds a slot idle, and shrinks by this for each refusal. So
	// it is long only when the load is close to the capacity.
	slackPerRefusal = 0.1
)

// A Limiter is a bulkhead that finds its own size. It limits calls only while they queue somewhere behind it,
// and then keeps that queue short, so that they wait here, where they can be put in order. Calls come through
// its routes, whose latencies may differ. The zero value is ready, and it is safe for concurrent use.
type Limiter struct {
	queue
	control
	nesting
	held     int      // by calls that count against the limit
	patience float64  // the mean of recent calls', in seconds
	slack    float64  // the room that has proved necessary, beyond the short queue
	routes   []*Route // with calls in flight, or answers in this round

	activeUntil         time.Time
	newestAnswered      time.Time // when the newest call that has been answered began
	heardAt             time.Time // when the last answer came
	neededAt, refusedAt time.Time // when a call last met the limit, and was last refused
	retriedAt           time.Time // when a stale route last got another chance

	timer    *time.Timer // looks for stalled routes while calls wait
	timerSet bool
}

// Limit is the number of calls that may run at once, or 0 while there is no limit.
func (r *Route) Limit() int {
	l := r.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lapse(time.Now()); l.phase == watching {
		return 0
	}
	return l.slots()
}

// Enter takes a slot, and waits for one if it may. It fails with [ErrFull], [ErrExpired] or the context's error.
func (r *Route) Enter(request Request) (*Pass, error) {
	l, p := r.limiter, newPass(request)
	var operation label.Operation
	if r.server {
		p.name = cmp.Or(p.name, r.name) // with no tenants, the routes share fairly
	} else {
		operation, p.outer = label.OperationOf(request.Context), ServingOf(request.Context)
	}

	l.mu.Lock()
	p.route = r.of(operation)
	usual, patience := seconds(p.route.usual), request.Patience
	if request.NoDeadline {
		patience = min(patience, max(defaultPatience, 2*usual)) // which, unlike the wait, must not grow with a queue
		request.Patience = min(request.Patience, max(defaultPatience, seconds(2*l.latency)))
	}
	var err error
	request.Patience, err = l.join(p, request.Patience)
	l.mu.Unlock()
	if err == nil && p.Waited {
		if err = l.wait(l, p, request); err != nil {
			err = l.waitedInVain(p, err)
		}
	}
	if err != nil {
		return nil, err
	}
	if r.server {
		runtime.Gosched()
		p.Lag = time.Since(p.since)
		l.noteLag(p.Lag)
		p.Serving = &Serving{Context: request.Context, limiter: l, cameAt: p.cameAt, admittedAt: p.since, usual: usual, patience: patience}
	}
	return p, nil
}

// join is queue.join for a call that may go ahead of the limit. It returns how long p should wait.
func (l *Limiter) join(p *Pass, patience time.Duration) (time.Duration, error) {
	now, r := time.Now(), p.route
	l.lapse(now)
	l.meet(p, now)
	l.round.came += r.usual
	if patience > 0 {
		l.patience += (patience.Seconds() - l.patience) / patienceMemory
	}
	if r.server || l.tenants.differs(p.tenant) && now.Sub(l.delegatedAt) > forgetAfter {
		l.activeUntil = now.Add(forgetAfter)
	}
	if p.cameAt = now; p.outer != nil && l.givesWay(p, now) {
		return 0, ErrFull
	}
	if l.delay == 0 {
		r.fresh = 0
	} else if len(r.held)+r.exempted == 0 && now.Sub(r.heardAt) > staleAfter && now.Sub(l.retriedAt) > staleAfter/10 {
		r.fresh, l.retriedAt = 0, now
	}
	if l.phase == watching {
		patience = min(patience, maxCautiousWait)
	}
	if r.exempt() || l.phase == watching && !l.cautious(r) {
		l.force(p)
		return 0, nil
	}
	if r.stalled() && len(r.held) > 0 && l.heardAt.After(r.stalledAt) { // others can use the slots, and it cannot
		return 0, ErrFull
	}
	if l.room, l.elastic = limit.Waiters, true; now.Sub(l.refusedAt) < shedFor {
		if l.room = l.shortQueue() + int(l.slack); l.held < l.slots() {
			l.slack++
		}
	}
	err := l.queue.join(l, p, patience)
	switch {
	case err != nil && l.phase == watching:
		l.force(p)
		return 0, nil
	case err != nil && patience > 0:
		l.neededAt, l.refusedAt, l.slack = now, now, max(l.slack-slackPerRefusal, 0)
	case p.Waited:
		l.neededAt = now
	}
	return patience, err
}

// cautious reports whether r's calls wait at a limit for which there is no evidence yet. Without one, a sudden
// overload fills the queue behind us before it shows. But it delays healthy bursts, so it is only for calls that
// have an order to keep.
func (l *Limiter) cautious(r *Route) bool {
	return len(l.tenants.byKey) > 1 && !r.stalled() && l.active(l.tenants.seen)
}

// active reports whether the limiter may set a limit. A client whose calls are all alike needs only its breaker's.
func (l *Limiter) active(now time.Time) bool { return now.Before(l.activeUntil) }

// shortQueue is the room that keeps the slots busy, and adds little to the latency.
func (l *Limiter) shortQueue() int { return l.slots()/3 + 2 }

// waitedInVain takes a call that left the queue with err, and returns nil if it may go ahead after all.
// If one call has waited too long, so would those behind it. They are refused now, and the queue is kept short.
func (l *Limiter) waitedInVain(p *Pass, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	switch {
	case (l.phase == watching || p.route.exempt()) && Refused(err):
		l.meet(p, now)
		l.force(p)
		return nil
	case l.phase != watching && now.Sub(p.since).Seconds() > l.latency:
		l.refusedAt, l.slack = now, 0
		l.tenants.forgetBelow(p.rank)
		for int(l.queued.Load()) > l.shortQueue() && !l.tenants.outranks(l.tenants.last().tenant) {
			l.answer(l.tenants.last(), false)
		}
	}
	return err
}

// lapse lifts a limit that no call has met for a while.
func (l *Limiter) lapse(now time.Time) {
	if l.phase != watching && l.queued.Load() == 0 && now.Sub(l.neededAt) > limitFor {
		l.lift(now)
	}
}

func (l *Limiter) lift(now time.Time) {
	l.watchAgain(now)
	l.refusedAt = time.Time{}
}

// force lets p go ahead of the limit.
func (l *Limiter) force(p *Pass) {
	if p.exempt = p.route.exempt(); p.exempt {
		p.route.exempted++
		p.Held = int32(l.held + 1)
		return
	}
	l.hold(p)
	l.tenants.start(p.tenant)
}

func (l *Limiter) take(p *Pass) bool {
	free := l.held < l.slots() || l.phase == watching && !l.cautious(p.route)
	if free {
		l.hold(p)
	} else if p.Waited && !l.timerSet {
		l.checkLater()
	}
	return free
}

func (l *Limiter) hold(p *Pass) {
	r := p.route
	if l.list(r); len(r.held) == 0 {
		r.heardAt = time.Now()
	}
	r.held = append(r.held, p)
	l.held++
	p.slot, p.Held = len(r.held), int32(l.held)
}

func (l *Limiter) list(r *Route) {
	if !r.listed {
		r.listed, l.routes = true, append(l.routes, r)
	}
}

func (*Limiter) soonest(int) time.Duration { return 0 }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
