package seawall

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/blame"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/stream"
)

// A stream is judged twice. Its beginning gives its latency, and is a success to the circuit. Its end gives its one
// outcome, and is an error to the circuit if it broke.

// beginStream reports the beginning of a stream, in place of the success in r. k.mu is held.
func (k *Call) beginStream(r *stream.Record) {
	r.Kind, k.latency = stream.Began|k.kind&stream.Injected, r.Latency
	k.weighStreamBeginning(r)
	k.report(k.ticket, r)
}

// weighStreamBeginning counts a stream as open, and says in r whether the circuit is to wait for its end.
func (a *attempt) weighStreamBeginning(r *stream.Record) {
	a.cmd.streams.open.Add(1)
	a.doubted = a.cmd.streams.breaking(r.At)
	r.Excused = a.doubted
}

// endStream reports the outcome of a stream. k.mu is held.
func (k *Call) endStream(err error) ending {
	c, s := k.cmd, k.settings
	t := timing{latency: k.latency}
	result := blame.Result{Kind: stream.Success}
	if err != nil {
		t.now = c.now() // a success can leave that to the bus
		facts := blame.Facts{Ending: blame.Failed, Err: c.diagnose(err), Caller: k.caller(), Expired: errors.Is(err, ErrTimeout)}
		certain := is[*permanent](err)
		if result = blame.Stream(&facts, certain); result.FromError && c.applyRules(s, err, &facts.Err) {
			result = blame.Stream(&facts, certain)
		}
	}

	var r stream.Record
	k.fill(&r, result.Kind, &t)
	r.Streamed, r.Delegated, r.InFlight, r.BulkheadInFlight = true, false, 0, 0
	if result.Cause != "" {
		r.Kind, r.Err, r.Cause = r.Kind|stream.ErrorReturned, err, result.Cause
	}
	k.weighStreamEnd(&r, k.start+k.latency)
	k.report(nil, &r)
	k.relay(&r)
	k.announce(&r)
	return ending{kind: r.Kind, err: err}
}

// weighStreamEnd counts a stream as closed, and says in r what its outcome means to the circuit.
func (a *attempt) weighStreamEnd(r *stream.Record, began time.Duration) {
	all, s := &a.cmd.streams, a.settings
	open := all.open.Add(-1)
	switch {
	case r.Kind.Has(stream.Success):
		r.Excused = !a.doubted // the circuit must count it once
		all.endedWell(s)
	case r.Kind.Has(stream.Broken) && !r.Kind.Has(stream.Local):
		r.Excused = all.broke(s, r.At, int(open))
		r.Replaces = !a.doubted && (r.At-began < s.Window || s.WindowCalls > 0)
	}
}

// streams is what a command knows of its streams. The window cannot weigh their breaks, since the healthy ones
// may have begun long before it. So while many are open, breaks are weighed against those.
type streams struct {
	open       atomic.Int32
	slots      atomic.Pointer[bulkhead.Bulkhead] // nil until there is a MaxStreams
	doubtUntil atomic.Int64                      // see breaking

	mu        sync.Mutex
	excess    atomic.Int64 // the breaks beyond ErrorPercent of the streams that have ended, in hundredths
	lastBreak time.Duration
}

// breaking reports whether a break has counted within the last window. A beginning then proves nothing, so the
// circuit waits for the stream's end.
func (all *streams) breaking(now time.Duration) bool { return int64(now) < all.doubtUntil.Load() }

// broke takes in a break. It reports whether the streams that are still open outweigh it.
func (all *streams) broke(s *settings, now time.Duration, open int) (excused bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if now-all.lastBreak > s.Window {
		all.excess.Store(0)
	}
	all.lastBreak = now
	percent := s.breakPercent()
	excess := all.excess.Add(100 - percent)
	if excused = open >= max(s.MinCalls, 1) && excess < percent*int64(open); !excused {
		all.doubtUntil.Store(int64(now + s.Window))
	}
	return excused
}

func (all *streams) endedWell(s *settings) {
	if all.excess.Load() > 0 {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.excess.Store(max(all.excess.Load()-s.breakPercent(), 0))
	}
}

// breakPercent is the share of streams that must break for it to count.
func (s *settings) breakPercent() int64 {
	if s.ErrorPercent == Off {
		return 50
	}
	return int64(min(s.ErrorPercent, 99))
}
