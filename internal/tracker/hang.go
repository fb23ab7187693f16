package tracker

import (
	"time"

	"github.com/seawall-go/seawall/stream"
)

const (
	// Calls are stuck once one has waited hangTime, and hangFactor times as long as slow successes take.
	hangTime   = 2 * time.Second
	hangFactor = 2
	// manyStuck calls are more than a rare slow one.
	manyStuck = 3
)

// A hang finds calls that get no answer, long before they time out. Calls have no record until they end,
// so it counts those that are waiting at one moment, the mark, and then counts them off as they end.
type hang struct {
	mark         time.Duration
	marked, left int // waiting at the mark, and not ended since
	answers      int // since the last look
	lastAnswer   time.Duration
	stuck        int
	since        time.Duration // when the stuck calls began, at the earliest
}

// note counts a record off, if its call was waiting at the mark.
func (h *hang) note(r *stream.Record) {
	if h.left > 0 && r.At-r.Latency+r.Queued <= h.mark && r.Latency > 0 && !r.Streamed {
		h.left--
	}
}

// look works out how many of the waiting calls are stuck.
func (h *hang) look(now time.Duration, waiting int, usual *usualLatency) {
	answers := h.answers
	if h.answers, h.stuck = 0, 0; answers > 0 {
		h.lastAnswer = now
	}
	if silent := now-h.lastAnswer >= hangTime; waiting > 0 && (h.left > 0 || silent && h.marked > 0) {
		tail := usual.tail()
		piledUp := waiting - h.marked + h.left
		switch {
		case now-h.mark < max(hangTime, hangFactor*tail):
			return
		case silent && (tail > 0 || waiting >= manyStuck):
			h.stuck, h.since = waiting, max(h.mark, h.lastAnswer)
			return
		case piledUp >= max(manyStuck, answers): // some calls hang, and the others are answered
			h.stuck, h.since = piledUp, h.mark
			return
		}
	}
	h.mark, h.marked, h.left = now, waiting, waiting
}
