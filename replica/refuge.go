package replica

import "sync/atomic"

// A refuge keeps the service's circuit closed when many replicas go down at once. Each has to fail before it
// is avoided, and meanwhile most calls would fail. So while errors are far more common than usual, calls go to
// the replica that last succeeded.
type refuge struct {
	member atomic.Pointer[member] // nil unless it is needed

	// These are guarded by Set.mu.
	recentErrors float64 // a moving average over a few calls
	lastGood     *member // nil if it has since failed or gone
}

// note takes in a success or failure of m.
func (r *refuge) note(m *member, failed bool, usualErrors float64) {
	const memory, alarm = 8, 0.3
	r.recentErrors -= r.recentErrors / memory
	switch {
	case failed:
		r.recentErrors += 1.0 / memory
		r.forget(m)
	case r.recentErrors < minUsualShare:
		r.recentErrors, r.lastGood = 0, m
	default:
		r.lastGood = m
	}
	if r.recentErrors > usualErrors+alarm {
		r.member.Store(r.lastGood)
	} else if r.member.Load() != nil {
		r.member.Store(nil)
	}
}

func (r *refuge) forget(m *member) {
	if r.lastGood == m {
		r.lastGood = nil
		r.member.Store(nil)
	}
}

// insteadOf returns the refuge, unless there is none or it is much busier than m.
func (r *refuge) insteadOf(m *member) *member {
	if safe := r.member.Load(); safe != nil && safe.inService() && safe.inFlight.Load() < m.inFlight.Load()+spareCalls {
		return safe
	}
	return m
}
