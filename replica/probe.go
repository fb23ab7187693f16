package replica

import (
	"context"
	"fmt"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// A probe is somebody's call, and a hung replica would cost that caller a whole timeout. So a probe that can be
// repeated is cut short and sent elsewhere, and the replica rests between those that cannot.

const (
	restFactor = 3 // times the wait for the last timeout
	maxRest    = time.Minute
)

var errCut = fmt.Errorf("seawall: no answer from a replica that seems to be hung: %w", context.DeadlineExceeded)

// probeLimit is how long to wait for m, or 0 if no success shows what is usual. That is read from another
// replica, since the service's latencies include the waits for earlier probes.
func (s *Set) probeLimit(ctx context.Context, m *member) (limit time.Duration) {
	if other := leastLoaded(s.roster.Load().all, []*member{m}, true); other != nil {
		limit = slowFactor * other.command.Snapshot().UsualTail
	}
	if due, ok := ctx.Deadline(); ok {
		return min(limit, time.Until(due)/2)
	}
	return limit
}

// sendWithin ends send's context if no answer has begun by the limit, and then fails over. 0 means no limit.
func sendWithin(ctx context.Context, limit time.Duration, send func(context.Context) error) error {
	if limit <= 0 {
		return send(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx) // an answer still needs it, so it ends with the attempt's
	timer := time.AfterFunc(limit, func() { cancel(errCut) })
	err := send(ctx)
	if !timer.Stop() && err != nil {
		return Failover(errCut)
	}
	return err
}

// restAfter is how long the replica rests after r, which is 0 unless the caller waited in vain.
func (a *attempt) restAfter(r *stream.Record) time.Duration {
	switch {
	case !r.Kind.Has(stream.Timeout|stream.Canceled) || r.Streamed:
		return 0
	case a.repeatable: // so other calls like it can do the probing
		return maxRest
	default:
		return min(max(restFactor*r.Latency, 1), maxRest)
	}
}

// noteProbe takes in a record of a replica that is out of service. Set.mu is held.
func (a *attempt) noteProbe(r *stream.Record) {
	if r.Kind.Has(stream.Outcomes) && !r.Streamed {
		rest := a.restAfter(r)
		a.member.hung.Store(rest > 0)
		a.member.restUntil = time.Now().Add(rest)
	}
}

// restMeanwhile has m rest until the outcome of a probe that has just been sent, so that one caller waits at a time.
func (s *Set) restMeanwhile(m *member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.restUntil = time.Now().Add(maxRest)
}

// resting reports whether m is ejected, and a call that cannot be repeated should not be its probe yet.
func (s *Set) resting(m *member) bool {
	if !m.ejected() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(m.restUntil)
}
