package deadline

import (
	"container/heap"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const never = math.MaxInt64

// A Call is what a watch tells about a context's fate.
type Call interface {
	// Overrun reports, at most once, that the call has not finished in time. It runs under the watch's
	// lock, and before the context ends. Anything that may block goes in the function it returns, if any.
	Overrun(now, ran time.Duration, stalled bool) (after func())
	// Paused reports that the call's clock has stopped (1) or started again (-1).
	Paused(delta int32)
}

// A Watch times calls out, with one timer for each lane. Times are offsets from its epoch. It is safe
// for concurrent use.
type Watch[C Call] struct {
	epoch time.Time
	lanes []lane[C]
}

// A lane watches the calls started on it.
//
// Each unfinished call is in newest, in the heap, or in the hands of the goroutine that has just taken
// it from one to put in the other. The timer is set for no later than any of them is due. A call that
// finishes before the next one starts never reaches the heap, and takes no lock.
type lane[C Call] struct {
	watch  *Watch[C]
	newest atomic.Pointer[Context[C]]
	wake   atomic.Int64 // when the timer fires, or never

	mu    sync.Mutex
	heap  byDue[C]
	timer *time.Timer

	_ [64]byte // keeps lanes on separate cache lines
}

// NewWatch returns a watch with the given number of lanes.
func NewWatch[C Call](epoch time.Time, lanes int) *Watch[C] {
	w := &Watch[C]{epoch: epoch, lanes: make([]lane[C], lanes)}
	for i := range w.lanes {
		l := &w.lanes[i]
		l.watch = w
		l.wake.Store(never)
		l.timer = time.AfterFunc(time.Hour, l.fire)
		l.timer.Stop()
	}
	return w
}

// Start returns a child of parent that expires at now+timeout. The call counts as overrunning at due,
// which is then, or the parent's deadline if that is earlier.
func (w *Watch[C]) Start(parent context.Context, lane int, now, timeout, due time.Duration, call C) *Context[C] {
	l := &w.lanes[lane]
	c := &Context[C]{parent: parent, lane: l, start: now, timeout: timeout, due: due, call: call}
	previous := l.newest.Swap(c)
	if int64(due) < l.wake.Load() || previous != nil && previous.state.Load()&finished == 0 {
		l.mu.Lock()
		l.adopt(previous)
		if len(l.heap) > 0 {
			due = min(due, l.heap[0].due)
		}
		l.wakeBy(due)
		l.mu.Unlock()
	}
	return c
}

// Close stops the timers that no call needs. Unfinished and later calls still time out.
func (w *Watch[C]) Close() {
	for i := range w.lanes {
		w.lanes[i].fire()
	}
}

// adopt moves an unfinished call to the heap. l.mu is held.
func (l *lane[C]) adopt(c *Context[C]) {
	if c == nil {
		return
	}
	c.index = -1
	if c.state.Or(heaped)&finished == 0 {
		heap.Push(&l.heap, c)
	}
}

// remove also waits for a report of c that is under way, since that holds the lock.
func (l *lane[C]) remove(c *Context[C]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.index >= 0 {
		heap.Remove(&l.heap, int(c.index))
	}
}

func (l *lane[C]) wakeBy(due time.Duration) {
	if int64(due) < l.wake.Load() {
		l.wake.Store(int64(due))
		l.timer.Reset(due - time.Since(l.watch.epoch))
	}
}

func (l *lane[C]) fire() {
	var toNotify []*Context[C]
	var after []func()
	l.mu.Lock()
	l.timer.Stop()
	l.wake.Store(never) // from here on, every Start waits for the lock and sets the timer itself
	l.adopt(l.newest.Swap(nil))
	now := time.Since(l.watch.epoch)
	for len(l.heap) > 0 && l.heap[0].due <= now {
		c := l.heap[0]
		if c.postpone(now) {
			heap.Fix(&l.heap, 0)
			continue
		}
		if f := c.report(now); f != nil {
			after = append(after, f)
		}
		// If it was the parent's deadline that was due, the parent ends c, with its own cause.
		if c.due >= c.start+c.timeout && c.update(expired, 0)&ended != 0 {
			toNotify = append(toNotify, c)
		}
		heap.Pop(&l.heap)
	}
	if len(l.heap) > 0 {
		l.wakeBy(l.heap[0].due)
	}
	l.mu.Unlock()
	for _, c := range toNotify {
		c.notify()
	}
	for _, f := range after {
		f()
	}
}

// report tells the call that it has overrun, unless it has finished. The lane's lock is held.
func (c *Context[C]) report(now time.Duration) (after func()) {
	pauses := c.pauses()
	flags := uint32(overran)
	if pauses.paused() {
		flags |= stalled
	}
	for {
		old := c.state.Load()
		if old&(finished|overran) != 0 {
			break
		}
		if c.state.CompareAndSwap(old, old|flags) {
			after = c.call.Overrun(now, now-c.start-pauses.until(now), pauses.paused())
			break
		}
	}
	return after
}

type byDue[C Call] []*Context[C]

func (h byDue[C]) Len() int           { return len(h) }
func (h byDue[C]) Less(i, j int) bool { return h[i].due < h[j].due }

func (h byDue[C]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = int32(i), int32(j)
}

func (h *byDue[C]) Push(x any) {
	c := x.(*Context[C])
	c.index = int32(len(*h))
	*h = append(*h, c)
}

func (h *byDue[C]) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], c.index = nil, -1
	*h = (*h)[:last]
	return c
}
