package tracker

import (
	"iter"
	"time"
)

// A window is the last few buckets of time, the unfinished one included. Times are offsets from any
// fixed moment, and buckets start on multiples of their width.
//
// Only buckets that were asked for exist, so memory follows use, and a long silence costs nothing to
// catch up with. Resize it before use. Time never runs backwards: a late arrival goes into the newest bucket.
type window[B any] struct {
	width, length time.Duration
	end           time.Duration // of the newest bucket
	slots         []slot[B]     // oldest first
}

type slot[B any] struct {
	start  time.Duration
	bucket *B
}

// Resize changes the window's shape. Existing buckets stay until the new length has passed since
// their start. It panics unless every bucket is at least a nanosecond wide.
func (w *window[B]) Resize(length time.Duration, buckets int) {
	if buckets < 1 || length < time.Duration(buckets) {
		panic("bucket: a window needs at least one bucket, of positive width")
	}
	width := length / time.Duration(buckets)
	if width != w.width {
		w.Split()
	}
	w.width, w.length = width, width*time.Duration(buckets)
}

// Split makes the next call of At start a new bucket, even within the time of the newest.
func (w *window[B]) Split() { w.end = 0 }

// End is when the bucket that holds now ends.
func (w *window[B]) End(now time.Duration) time.Duration {
	if now < w.end {
		return w.end
	}
	return now - now%w.width + w.width
}

// At returns the bucket that holds now, which starts as B's zero value.
func (w *window[B]) At(now time.Duration) *B {
	if now >= w.end || len(w.slots) == 0 {
		w.open(now)
	}
	return w.slots[len(w.slots)-1].bucket
}

func (w *window[B]) open(now time.Duration) {
	w.end = w.End(now)
	start := w.end - w.width
	if n := len(w.slots); n > 0 {
		start = max(start, w.slots[n-1].start) // wider buckets may begin before the last narrow one
	}
	w.slots = append(w.slots, slot[B]{start, new(B)})
}

// Expire drops the buckets that have left the window by now, oldest first, and passes each to expired
// unless that is nil.
func (w *window[B]) Expire(now time.Duration, expired func(*B)) {
	for len(w.slots) > 0 && w.slots[0].start+w.length <= now {
		if expired != nil {
			expired(w.slots[0].bucket)
		}
		w.slots[0] = slot[B]{}
		if w.slots = w.slots[1:]; len(w.slots) == 0 {
			w.slots = nil
		}
	}
}

// All yields the buckets that have not been dropped by Expire, oldest first, each after its start.
func (w *window[B]) All() iter.Seq2[time.Duration, *B] {
	return func(yield func(time.Duration, *B) bool) {
		for _, s := range w.slots {
			if !yield(s.start, s.bucket) {
				return
			}
		}
	}
}
