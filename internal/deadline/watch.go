package deadline

import (
	"container/heap"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/lanes"
)

const (
	never = math.MaxInt64
	// While it has calls, a lane's timer fires at least this often. If that comes minStall late, our own
	// process was stopped or starved.
	heartbeat = 250 * time.Millisecond
	minStall  = 500 * time.Millisecond
)

// A Watch times calls out, with one timer for each lane. Times are offsets from its epoch. It is safe
// for concurrent use.
type Watch struct {
	epoch  time.Time
	lanes  []lane
	picker lanes.Picker
}

// A lane watches the calls started on it.
//
// Each unfinished call is in newest, in the heap, or in the hands of the goroutine that has just taken
// it out of one of them. The timer is set for no later than any of them is due. A call that finishes
// before the next one starts never reaches the heap, and takes no lock.
type lane struct {
	watch  *Watch
	newest atomic.Pointer[Context]
	wake   atomic.Int64          // when the timer fires, or never
	stall  atomic.Pointer[stall] // the latest

	mu    sync.Mutex
	heap  byDue
	timer *time.Timer

	_ [64]byte // keeps lanes on separate cache lines
}

// A stall is the time for which a lane's timer was late.
type stall struct{ from, to time.Duration }

// NewWatch returns a watch whose clock reads zero at epoch.
func NewWatch(epoch time.Time) *Watch {
	w := &Watch{epoch: epoch}
	w.lanes = make([]lane, w.picker.Init())
	for i := range w.lanes {
		l := &w.lanes[i]
		l.watch = w
		l.wake.Store(never)
		l.timer = time.AfterFunc(time.Hour, l.fire)
		l.timer.Stop()
	}
	return w
}

func (w *Watch) now() time.Duration { return time.Since(w.epoch) }

// Start returns a child of parent that expires at its timeout, counted from now. callerDue is the
// parent's deadline, or 0. clock is nil for a first attempt that has not queued.
func (w *Watch) Start(parent context.Context, now, callerDue time.Duration, terms *Terms, canLease bool, clock *Clock) *Context {
	due := time.Duration(never)
	if terms.Timeout >= 0 {
		due = now + terms.Timeout
	}
	if callerDue != 0 {
		due = min(due, callerDue)
	}
	l := &w.lanes[w.picker.Pick()]
	c := &Context{parent: parent, lane: l, start: now, due: due, Terms: terms}
	if clock != nil {
		c.lock().clock = *clock
		c.mutex().Unlock()
	}
	if canLease {
		c.state.Store(pausable)
	}
	due = min(due, now+heartbeat)
	previous := l.newest.Swap(c)
	if int64(due) < l.wake.Load() || previous != nil && previous.state.Load()&finished == 0 {
		if !l.mu.TryLock() {
			w.picker.Collided()
			l.mu.Lock()
		}
		l.adopt(previous)
		l.wakeBy(due)
		l.mu.Unlock()
	}
	return c
}

// Close stops the timers that no call needs. Unfinished and later calls still time out.
func (w *Watch) Close() {
	for i := range w.lanes {
		w.lanes[i].fire()
	}
}

// adopt moves an unfinished call to the heap. l.mu is held.
func (l *lane) adopt(c *Context) {
	if c != nil && c.state.Or(heaped)&finished == 0 {
		l.put(c, c.due)
	}
}

// put makes c due at that time. l.mu is held.
func (l *lane) put(c *Context, due time.Duration) {
	if c.due = due; c.place > 0 {
		heap.Fix(&l.heap, int(c.place-1))
	} else {
		heap.Push(&l.heap, c)
	}
	l.wakeBy(due)
}

// schedule has the watch look at a finished call at due.
func (l *lane) schedule(c *Context, due time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.put(c, due)
}

// hasten has the watch look at a running call by due, and returns when it was to look.
func (l *lane) hasten(c *Context, due time.Duration) (was time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if was = c.due; due < was {
		c.state.Or(heaped)
		l.put(c, due)
	}
	return was
}

// postpone has the watch look at a call again at due, unless it has finished.
func (l *lane) postpone(c *Context, due time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.state.Load()&finished == 0 {
		l.put(c, due)
	}
}

func (l *lane) remove(c *Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.place > 0 {
		heap.Remove(&l.heap, int(c.place-1))
	}
}

// wakeBy sets the timer for due or the next heartbeat, unless it is set for sooner. l.mu is held.
func (l *lane) wakeBy(due time.Duration) {
	if wake := l.wake.Load(); int64(due) < wake || wake == never {
		now := l.watch.now()
		due = min(max(due, now), now+heartbeat)
		l.wake.Store(int64(due))
		l.timer.Reset(due - now)
	}
}

func (l *lane) fire() {
	l.mu.Lock()
	l.timer.Stop()
	now := l.watch.now()
	if wake := time.Duration(l.wake.Load()); now-wake >= minStall {
		l.stall.Store(&stall{wake, now})
	}
	l.wake.Store(never) // from here on, every Start waits for the lock and sets the timer itself
	l.adopt(l.newest.Swap(nil))
	var due []*Context
	for len(l.heap) > 0 && l.heap[0].due <= now {
		due = append(due, heap.Pop(&l.heap).(*Context))
	}
	if len(l.heap) > 0 {
		l.wakeBy(l.heap[0].due)
	}
	l.mu.Unlock()
	for _, c := range due {
		c.check(now)
	}
}

type byDue []*Context

func (h byDue) Len() int           { return len(h) }
func (h byDue) Less(i, j int) bool { return h[i].due < h[j].due }

func (h byDue) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = int32(i+1), int32(j+1)
}

func (h *byDue) Push(x any) {
	c := x.(*Context)
	*h = append(*h, c)
	c.place = int32(len(*h))
}

func (h *byDue) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], c.place = nil, 0
	*h = (*h)[:last]
	return c
}
