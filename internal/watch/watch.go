// Package watch saves quick calls the cost of a timer.
//
// A new call is only added to a list, which has one timer. When that fires, each call that is still running is
// told to set a timer of its own. The list's timer also shows when our own process was stopped or starved.
package watch

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/lanes"
)

const (
	// Never is the due time of a call that has none.
	Never time.Duration = math.MaxInt64
	// heartbeat is the longest time between two firings of a list's timer, while it has calls.
	heartbeat = 250 * time.Millisecond
	// minStop is how late a timer must fire to show that the process stood still.
	minStop = 500 * time.Millisecond
)

// A Call is something that must be looked at by a due time, unless it has ended.
type Call[T any] interface {
	*T
	// Ended may run under the list's lock.
	Ended() bool
	// SetTimer is called once at most, and no later than the due time. It returns the time that it has set.
	SetTimer() (due time.Duration)
}

// A Watch holds calls until they end or have timers of their own. Its times are offsets from an epoch. It is
// safe for concurrent use.
type Watch[T any, P Call[T]] struct {
	lists  []list[T, P] // several, so that processors seldom share one
	picker lanes.Picker
}

// A list keeps its newest call apart, so a call that ends before the next one starts takes no lock. Add stores
// its call before it reads wake, and fire clears wake before it takes the calls, so neither misses the other.
type list[T any, P Call[T]] struct {
	epoch   time.Time
	newest  atomic.Pointer[T]
	wake    atomic.Int64 // when the timer fires, or Never; changed under mu
	firings atomic.Uint32

	mu               sync.Mutex
	calls            []P // may include some that have ended
	timer            *time.Timer
	beatUntil        time.Duration // the latest due time of the calls that have left the list
	stopFrom, stopTo time.Duration // the last time that the timer was late

	_ [64]byte // keeps lists on separate cache lines
}

// New returns a watch whose clock reads zero at epoch.
func New[T any, P Call[T]](epoch time.Time) *Watch[T, P] {
	w := new(Watch[T, P])
	w.lists = make([]list[T, P], w.picker.Init())
	for i := range w.lists {
		l := &w.lists[i]
		l.epoch, l.timer = epoch, time.AfterFunc(time.Hour, l.fire)
		l.wake.Store(int64(Never))
		l.timer.Stop()
	}
	return w
}

// Add watches a call.
func (w *Watch[T, P]) Add(call P, now, due time.Duration) {
	l := &w.lists[w.picker.Pick()]
	firings := l.firings.Load()
	previous := P(l.newest.Swap(call))
	running := previous != nil && !previous.Ended()
	if due = min(due, now+heartbeat); !running && int64(due) >= l.wake.Load() {
		return
	}
	if !l.mu.TryLock() {
		w.picker.Collided()
		l.mu.Lock()
	}
	defer l.mu.Unlock()
	if running {
		if len(l.calls) == cap(l.calls) {
			l.calls = slices.DeleteFunc(l.calls, P.Ended)
			l.calls = slices.Grow(l.calls, len(l.calls)+8) // so that sweeps stay rare
		}
		l.calls = append(l.calls, previous)
		if l.firings.Load() != firings {
			due = now // the timer fired while we held the previous call, which may be due
		}
	}
	l.wakeBy(due)
}

// wakeBy sets the timer for due, unless it is set for sooner. l.mu is held.
func (l *list[T, P]) wakeBy(due time.Duration) {
	if int64(due) >= l.wake.Load() {
		return
	}
	now := time.Since(l.epoch)
	l.wake.Store(int64(max(due, now)))
	l.timer.Reset(due - now)
}

func (l *list[T, P]) fire() {
	l.mu.Lock()
	now, calls := time.Since(l.epoch), l.calls
	l.noteStop(now)
	l.calls = nil
	l.wake.Store(int64(Never))
	l.firings.Add(1)
	if newest := l.newest.Swap(nil); newest != nil {
		calls = append(calls, newest)
	}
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

// noteStop keeps the time for which the timer has been late, if that is long. l.mu is held.
func (l *list[T, P]) noteStop(now time.Duration) {
	if wake := time.Duration(l.wake.Load()); now-wake >= minStop {
		l.stopFrom, l.stopTo = wake, now
	}
}

// Stopped reports whether our own process stood still for a quarter or more of the time from start to now.
func (w *Watch[T, P]) Stopped(start, now time.Duration) bool {
	if now-start < minStop {
		return false
	}
	var longest time.Duration
	for i := range w.lists {
		l := &w.lists[i]
		l.mu.Lock()
		l.noteStop(now)
		longest = max(longest, l.stopTo-max(l.stopFrom, start))
		l.mu.Unlock()
	}
	return longest >= max(minStop, (now-start)/4)
}

// Close stops the lists' timers. Calls that are running, and later ones, still time out.
func (w *Watch[T, P]) Close() {
	for i := range w.lists {
		l := &w.lists[i]
		l.fire()
		l.mu.Lock()
		l.beatUntil = 0
		l.timer.Stop()
		l.mu.Unlock()
		l.fire() // for a call that came meanwhile
	}
}
