// Package watch saves quick calls the cost of a timer.
//
// A new call is only added to a list, which has one timer. When that fires, each call that is still running is
// told to set a timer of its own. The list's timer also shows when our own process was stopped or starved.
package watch

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall/internal/lanes"
)

const (
	// Never is the due time of a call that has none.
	Never time.Duration = math.MaxInt64
	// heartbeat is the longest time between two firings of a list's timer, while it has calls.
	heartbeat = 250 * time.Millisecond
	// minStall is how late a timer must fire to show that the process stood still.
	minStall = 500 * time.Millisecond
)

// A Call is something that must be looked at by a due time, unless it has ended.
type Call interface {
	// Ended runs under the list's lock.
	Ended() bool
	// SetTimer is called once at most, and no later than the due time. It returns the time that it has set.
	SetTimer() (due time.Duration)
}

// A Watch holds calls until they end or have timers of their own. Its times are offsets from an epoch. It is
// safe for concurrent use.
type Watch struct {
	lists  []list // several, so that processors seldom share a lock
	picker lanes.Picker
}

type list struct {
	epoch time.Time

	mu                 sync.Mutex
	calls              []Call // may include some that have ended
	timer              *time.Timer
	wake               time.Duration // when the timer fires, or Never
	beatUntil          time.Duration // the latest due time of the calls that have left the list
	stallFrom, stallTo time.Duration // the last time that the timer was late

	_ [64]byte // keeps lists on separate cache lines
}

// New returns a watch whose clock reads zero at epoch.
func New(epoch time.Time) *Watch {
	w := new(Watch)
	w.lists = make([]list, w.picker.Init())
	for i := range w.lists {
		l := &w.lists[i]
		l.epoch, l.wake, l.timer = epoch, Never, time.AfterFunc(time.Hour, l.fire)
		l.timer.Stop()
	}
	return w
}

// Add watches a call.
func (w *Watch) Add(call Call, now, due time.Duration) {
	l := &w.lists[w.picker.Pick()]
	if !l.mu.TryLock() {
		w.picker.Collided()
		l.mu.Lock()
	}
	switch n := len(l.calls); {
	case n > 0 && l.calls[n-1].Ended():
		l.calls[n-1] = call
	case n == cap(l.calls):
		l.calls = slices.DeleteFunc(l.calls, Call.Ended)
		l.calls = append(slices.Grow(l.calls, len(l.calls)), call) // so that sweeps stay rare
	default:
		l.calls = append(l.calls, call)
	}
	if due < l.wake || l.wake == Never {
		l.wakeBy(min(due, now+heartbeat))
	}
	l.mu.Unlock()
}

// wakeBy sets the timer for due, unless it is set for sooner. l.mu is held.
func (l *list) wakeBy(due time.Duration) {
	if now := time.Since(l.epoch); max(due, now) < l.wake {
		l.wake = max(due, now)
		l.timer.Reset(l.wake - now)
	}
}

func (l *list) fire() {
	l.mu.Lock()
	now, calls := time.Since(l.epoch), l.calls
	l.noteStall(now)
	l.calls, l.wake = nil, Never
	l.mu.Unlock()

	var latest time.Duration
	for _, call := range calls {
		if call.Ended() {
			continue
		}
		if due := call.SetTimer(); due != Never {
			latest = max(latest, due)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.beatUntil = max(l.beatUntil, latest); now < l.beatUntil {
		l.wakeBy(now + heartbeat)
	}
}

// noteStall keeps the time for which the timer has been late, if that is long. l.mu is held.
func (l *list) noteStall(now time.Duration) {
	if now-l.wake >= minStall {
		l.stallFrom, l.stallTo = l.wake, now
	}
}

// Stopped reports whether our own process stood still for a quarter or more of the time from start to now.
func (w *Watch) Stopped(start, now time.Duration) bool {
	if now-start < minStall {
		return false
	}
	var longest time.Duration
	for i := range w.lists {
		l := &w.lists[i]
		l.mu.Lock()
		l.noteStall(now)
		longest = max(longest, l.stallTo-max(l.stallFrom, start))
		l.mu.Unlock()
	}
	return longest >= max(minStall, (now-start)/4)
}

// Close stops the lists' timers. Calls that are running, and later ones, still time out.
func (w *Watch) Close() {
	for i := range w.lists {
		l := &w.lists[i]
		l.fire()
		l.mu.Lock()
		if l.beatUntil = 0; len(l.calls) == 0 {
			l.wake = Never
			l.timer.Stop()
		}
		l.mu.Unlock()
	}
}
