package bulkhead

import (
	"slices"
	"time"
)

// Release frees the slot of a call that tells nothing of the latency.
func (l *Limiter) Release(p *Pass) { p.Finish(0, false) }

// Finish frees a slot of a [Limiter], in place of Release. The call was answered after that latency, or else
// had been waiting that long when it timed out or its caller left. Zero means that it tells nothing.
func (p *Pass) Finish(latency time.Duration, answered bool) {
	r := p.route
	l := r.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.noteNested(p, latency, now)
	switch {
	case answered:
		l.answered(p, latency, now)
	case l.phase == watching && r.usual > 0 && latency.Seconds() > r.usual && !l.overtaken(p):
		l.observe(p, min(latency.Seconds(), maxUnanswered*r.usual), now)
	}
	if p.exempt {
		r.exempted--
	} else if p.slot > 0 {
		r.free(p, now)
	}
	l.serve(l)
}

func (l *Limiter) answered(p *Pass, latency time.Duration, now time.Time) {
	r := p.route
	if r.answered(latency, now); !p.exempt {
		if l.heardAt = now; p.since.After(l.newestAnswered) {
			l.newestAnswered = p.since
		}
	}
	if l.delay > 0 && (p.exempt || l.phase != probing && l.ratio >= slowRatio) {
		r.compare(latency.Seconds())
	}
	switch {
	case latency <= 0:
	case p.exempt && l.phase != watching: // it says nothing of the queue
	case l.settled(p.since, now):
		l.list(r)
		r.add(latency.Seconds(), l.ratio)
		l.observe(p, latency.Seconds(), now)
	}
}

// observe adds a call to the round, and acts on the round if that completes it.
func (l *Limiter) observe(p *Pass, latency float64, now time.Time) {
	if !p.exempt {
		l.round.counted++
	}
	if l.round.add(latency, p.route.usual, int(p.Held), l.held); !l.roundIsOver(now) {
		return
	}
	l.writeOffStalled(now)
	l.endRound(now)
	l.routes = slices.DeleteFunc(l.routes, func(r *Route) bool {
		r.sum, r.answers, r.listed = 0, 0, len(r.held) > 0
		return !r.listed
	})
}

// overtaken reports whether a later call has been answered. If p has not, it has hung and is in no queue.
func (l *Limiter) overtaken(p *Pass) bool { return l.newestAnswered.After(p.since) }

// writeOffStalled stops counting the calls that have hung, and those of routes that get no answers. They must
// not keep the slots from calls that work.
func (l *Limiter) writeOffStalled(now time.Time) {
	for _, r := range l.routes {
		stallTime := r.stallTime(l.latency)
		stalled := len(r.held) > 0 && now.Sub(r.heardAt) >= stallTime
		if stalled && !r.stalled() {
			r.stalledAt = now
		}
		for _, p := range slices.Backward(r.held) { // free moves the last into p's place
			if stalled || now.Sub(p.since) >= stallTime && l.overtaken(p) {
				r.free(p, now)
			}
		}
	}
}

func (l *Limiter) checkLater() {
	l.timerSet = true
	wait := max(seconds(l.latency), minStall) / 2
	if l.timer != nil {
		l.timer.Reset(wait)
		return
	}
	l.timer = time.AfterFunc(wait, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.timerSet = false
		l.writeOffStalled(time.Now())
		l.serve(l)
	})
}
