package breaker

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// Report counts how an admitted call ended. Call it once for each ticket. If the outcome meets a rule,
// the circuit has opened by the time it returns. With a nil ticket it counts anything else that happened,
// such as a refusal. It fills in the rest of r.
//
// If r.Err itself has a method RetryAfter() time.Duration, and the circuit opens on it, it sleeps that long.
func (b *Breaker) Report(t *Ticket, r *stream.Record) { b.ReportContext(context.Background(), t, r) }

// ReportContext is [Breaker.Report] for a call whose context may name its operation and tenant. It reads
// only values from ctx, and those only while there are errors.
func (b *Breaker) ReportContext(ctx context.Context, t *Ticket, r *stream.Record) {
	g := b.gate.Load()
	if t == nil {
		t = &g.ordinary
	}
	r.Generation, r.Forced = t.generation, t.wouldRefuse
	if t.probe != nil || t.followed != nil || r.Kind.Has(stream.Errors|stream.Slow) || revises(r) || b.learns(t, r) {
		b.reportSlowly(ctx, t, r, g)
		return
	}
	succeeded := r.Healthy()
	if succeeded && !b.streak.clear(r.Generation) {
		b.streak.note(r)
	}
	if b.group.bus.Publish(&b.sink, r, g.inOrder); succeeded && b.alarm.spent() {
		b.judge()
	}
}

// revises reports whether r changes what an earlier record said of its call.
func revises(r *stream.Record) bool { return r.Kind.Has(stream.Late) || r.Streamed && !r.Excused }

// learns reports whether the tree needs a record that is no error.
func (b *Breaker) learns(t *Ticket, r *stream.Record) bool {
	return t.tried != nil || b.tree.Load() != nil && r.Kind.Has(stream.Executed|stream.Began)
}

// reportSlowly is Report for an error, a slow call, a probe, or a call that the policy or the tree follows.
func (b *Breaker) reportSlowly(ctx context.Context, t *Ticket, r *stream.Record, g *gate) {
	if r.At == 0 {
		r.At = b.group.bus.Now()
	}
	if r.Kind.Has(stream.Late) {
		b.withdrawTimeouts()
	}
	alarming := r.Blamed() || r.Kind.Has(stream.Slow)
	if alarming {
		b.alarm.raised.Add(1)
		if wait := int64(askedWait(r.Err)); wait != b.asked.Load() {
			b.asked.Store(wait)
		}
	}
	if alarming || b.learns(t, r) {
		b.learn(ctx, t, r)
	}
	if t.followed != nil || revises(r) || g.throttle != nil && r.Blamed() && !t.spared && b.streak.count(t.generation) > 0 {
		b.mu.Lock()
		b.policy.ended(t, *r) // a pointer would move every call to the heap
		b.mu.Unlock()
	}
	if t.probe != nil {
		r.Generation = b.endProbe(t, r)
	}
	b.streak.note(r)
	b.group.bus.Publish(&b.sink, r, g.inOrder)
	if t.probe != nil || alarming && (b.alarm.spent() || b.alarm.lapsed(r.At)) || r.Healthy() && b.alarm.spent() {
		if custom := b.judge(); custom && alarming {
			b.runTrip().wait()
		}
	}
}

// withdrawTimeouts closes the circuit and empties its tally. A late answer shows that the calls which were
// counted as timeouts were only slow.
func (b *Breaker) withdrawTimeouts() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forget(Reason{Cause: LateAnswer})
}

// fold is the breaker's sink on the bus.
func (b *Breaker) fold(records []stream.Record) {
	b.mu.Lock()
	if b.fleet != nil {
		b.witness(records)
	}
	b.folded += b.tracker.Fold(records)
	b.stale, b.active, b.restUntil = true, 0, 0
	b.mu.Unlock()
	if b.group.events.Watched(b.name) {
		b.group.publishEvents(b.name, records)
	}
}

// judge has the policy decide on everything reported so far. It reports whether there is a Trip rule.
func (b *Breaker) judge() (custom bool) {
	for again := true; again; {
		b.group.bus.Flush()
		b.mu.Lock()
		again, custom = b.decide(), b.rules.Trip != nil
		b.mu.Unlock()
	}
	return custom
}

// decide opens the circuit if the folded records call for it, and sets the alarm. It reports whether a
// record that is still on the bus needs another decision. b.mu is held.
func (b *Breaker) decide() (again bool) {
	now := b.group.bus.Now()
	if b.outage != nil && b.troubleIsOver(now) && !time.Now().Before(b.refusal.NextProbe) {
		b.close(time.Now(), Reason{Cause: NothingFailing})
	}
	tally, until := b.tracker.Advance(now)
	b.judged, b.stale = tally, false
	trip, errors := b.policy.judge(view{tally, b.streak.count(b.generation)})
	if trip.Cause != "" {
		b.trip(trip)
	}
	switch {
	case !b.canTrip():
		errors = unbounded
	case b.rules.Trip != nil:
		errors = min(errors, 1)
	}
	if b.state == Closed && b.gate.Load().throttle != b.throttle() {
		b.publish(time.Now(), b.last.Reason)
	}
	return b.alarm.set(b.folded+errors, until)
}

// An alarm tells Report, without a lock, whether the policy must judge again. That is how a trip has no
// lag although records are folded in batches.
//
// raised counts errors and slow calls as they are reported, and at is the count folded at the last
// decision plus the margin. So raised >= at exactly when the margin is used up, however many records
// are still on the bus.
type alarm struct {
	raised, at atomic.Int64
	until      atomic.Int64 // when the margin lapses
}

func (a *alarm) spent() bool                   { return a.raised.Load() >= a.at.Load() }
func (a *alarm) lapsed(now time.Duration) bool { return int64(now) >= a.until.Load() }

// set reports whether a Report that has just compared with the old mark may have missed the new one.
func (a *alarm) set(at int64, until time.Duration) (missed bool) {
	a.until.Store(int64(until))
	return a.at.Swap(at) > at && a.spent()
}

// A streak counts errors in a row as they are reported, since the bus does not keep records in order.
// The high half is the newest generation seen, and the low half its errors since its last success.
type streak struct{ word atomic.Uint64 }

// clear reports whether a success of that generation would change nothing.
func (s *streak) clear(generation uint32) bool { return s.word.Load() == uint64(generation)<<32 }

func (s *streak) note(r *stream.Record) {
	fresh := uint64(r.Generation) << 32
	for r.Healthy() || r.Blamed() {
		old := s.word.Load()
		next, age := old, int32(uint32(old>>32)-r.Generation) // signed, so that generations may wrap
		if age > 0 {
			return
		}
		if age < 0 || !r.Blamed() {
			next = fresh
		}
		if r.Blamed() && uint32(next) < math.MaxUint32 {
			next++
		}
		if next == old || s.word.CompareAndSwap(old, next) {
			return
		}
	}
}

func (s *streak) count(generation uint32) int64 {
	if word := s.word.Load(); uint32(word>>32) == generation {
		return int64(uint32(word))
	}
	return 0
}
