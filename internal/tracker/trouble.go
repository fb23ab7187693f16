package tracker

import (
	"time"

	"github.com/seawall-go/seawall/bucket"
)

// A spell of trouble starts at a higher share of lost calls than it ends at, so that a steady loss keeps
// its date through lucky buckets.
const troubleStartPercent, troubleEndPercent = 10, 5

// trouble is the present spell of lost calls, if there is one.
type trouble struct {
	active bool
	latest bool // the newest bucket was bad by itself
	since  time.Duration
}

// after returns the spell as it is once bucket b, which may be nil, is in the window.
func (t trouble) after(b *slice, start time.Duration, window *bucket.Counts) trouble {
	if b == nil {
		return t
	}
	if t.latest = b.others != nil && lostAtLeast(new(b.wideCounts()), troubleStartPercent); t.latest && !t.active {
		t.active, t.since = true, start
	}
	t.shrink(window)
	return t
}

// shrink ends the spell if the window no longer bears it out.
func (t *trouble) shrink(window *bucket.Counts) {
	t.active = t.active && (t.latest && window.Lost() > 0 || lostAtLeast(window, troubleEndPercent))
}

func lostAtLeast(counts *bucket.Counts, percent uint64) bool {
	lost := counts.Lost()
	return lost > 0 && 100*lost >= percent*counts.Calls()
}
