package health

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/stream"
)

const (
	alarming = stream.Errors | stream.Slow
	never    = math.MaxInt64
)

// An Observer is a synchronous subscriber to one tracker's snapshots. Observe runs under no lock, on
// whichever goroutine recorded or ticked, so snapshots can arrive at once and out of order.
type Observer interface {
	Observe(Snapshot) Margin
}

// A Margin says how much can happen before an observer needs another snapshot. It lapses when the
// current bucket ends, because old calls then leave the window.
type Margin struct {
	// Errors is the fewest further errors or slow calls that could make the observer act. Zero means
	// that a success could, too.
	Errors int64
	// For, if positive, makes the margin lapse after that long at most. See [Tracker.Refresh].
	For time.Duration
}

// Unbounded is the number of errors in the margin of an observer that no error could move.
const Unbounded = never / 2

// An alarm tells a publisher, without a lock, whether the observer needs a snapshot.
//
// raised counts alarming records as they are published, and at is the count folded at the last
// snapshot plus the margin. So raised >= at exactly when the margin is used up, however many records
// are still in the bus.
type alarm struct {
	raised, at atomic.Int64
	until      atomic.Int64 // when the margin lapses
}

func (a *alarm) spent() bool                   { return a.raised.Load() >= a.at.Load() }
func (a *alarm) lapsed(now time.Duration) bool { return int64(now) >= a.until.Load() }

// set reports whether a publisher that just compared with the old mark may have missed the new one.
func (a *alarm) set(at int64, until time.Duration) (missed bool) {
	a.until.Store(int64(until))
	return a.at.Swap(at) > at && a.spent()
}

// Emit gives the observer a snapshot now.
func (t *Tracker) Emit() { t.emit(false) }

// Refresh calls Emit if the observer's margin has lapsed by now, a time on the bus's clock. Calling it
// as each call starts lets an observer see calls pile up while none of them ends.
func (t *Tracker) Refresh(now time.Duration) {
	if t.alarm.lapsed(now) {
		t.Emit()
	}
}

// emit takes a snapshot for the observer. The feed gets it too on a tick, which has just flushed.
func (t *Tracker) emit(tick bool) {
	for again := true; again; tick = false {
		var s Snapshot
		if !tick {
			t.monitor.Bus.Flush()
		}
		feed := tick && t.monitor.Snapshots.Watched(t.name)

		t.mu.Lock()
		now := t.fill(&s, feed || t.detailed)
		folded, until := t.windows.observed(now)
		t.emitted++
		mine := t.emitted
		t.mu.Unlock()

		if feed {
			t.monitor.Snapshots.Publish(t.name, s)
		}
		if t.observer == nil {
			return
		}
		margin := t.observer.Observe(s)
		if margin.For > 0 {
			until = min(until, now+margin.For)
		}

		t.mu.Lock()
		again = mine == t.emitted && t.alarm.set(folded+min(margin.Errors, Unbounded), until)
		t.mu.Unlock()
	}
}
