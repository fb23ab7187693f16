package fleet

import (
	"maps"
	"time"
)

// restartGap is how long a publisher must be silent before a later one of its name is taken to be its next run.
const restartGap = 2500 * time.Millisecond

// A publisher is an instance that sends messages. It outlasts its target, so that a message which is
// repeated after the last one is still known for a repeat.
type publisher struct {
	target, inbox     *target
	host              string // the name that it asks for
	sequence, skipped uint64
	first, seen       time.Time
}

// publisher is the target that a message speaks for, or nil if it must be skipped. f.mu is held.
func (f *Fleet) publisher(u *update, now time.Time) *target {
	m, p := u.message, f.publishers[u.instance]
	if p == nil {
		p = &publisher{inbox: u.target, host: m.Host, first: now}
	} else if m.Sequence <= p.sequence {
		p.target.Skipped.Repeated++
		return nil
	}
	if p.target == nil || p.target.removed {
		t := f.add(m.Host, m.Cluster)
		if t == nil && f.dropSilentPublishers(now, 0) {
			t = f.add(m.Host, m.Cluster)
		}
		if t == nil {
			u.target.Skipped.OverLimit++
			return nil
		}
		p.target, f.publishers[u.instance] = t, p
	}
	p.target.Skipped.Malformed += m.Skipped - min(p.skipped, m.Skipped)
	p.sequence, p.skipped, p.seen = m.Sequence, m.Skipped, now
	return p.target
}

// sweepPublishers notices those that have stopped. Time for which their inbox was down does not count against
// them. f.mu is held.
func (f *Fleet) sweepPublishers(now time.Time) {
	f.replaceRestarted(now)
	for _, p := range f.publishers {
		switch expiry := f.options.Expiry; {
		case now.Sub(p.seen) < expiry || p.target.State == stateSilent || p.target.removed:
		case !p.inbox.removed && (p.inbox.State == stateDown || now.Sub(p.inbox.recovered) < expiry):
			p.target.State, p.target.Error = stateConnecting, "it cannot be heard while "+p.inbox.Name+" is down"
		default:
			p.target.Skipped.Stalled++
			f.setState(p.target, stateSilent, "nothing came for "+expiry.String())
		}
	}
	f.dropSilentPublishers(now, lostListing)
}

// replaceRestarted drops the earlier runs of each host, and gives their name to the latest. f.mu is held.
func (f *Fleet) replaceRestarted(now time.Time) {
	type name struct{ cluster, host string }
	latest := make(map[name]*publisher, len(f.publishers))
	for _, p := range f.publishers {
		if key := (name{p.target.Cluster, p.host}); !p.target.removed && (latest[key] == nil || p.first.After(latest[key].first)) {
			latest[key] = p
		}
	}
	for _, p := range f.publishers {
		if !p.target.removed && p.seen.Before(latest[name{p.target.Cluster, p.host}].first) && now.Sub(p.seen) >= restartGap {
			f.options.Logger.Warn("target restarted without a last report", "target", p.host, "cluster", p.target.Cluster)
			f.remove(p.target)
		}
	}
	for _, p := range latest {
		if f.targets[p.host] == nil {
			delete(f.targets, p.target.Name)
			p.target.Name, f.targets[p.host] = p.host, p.target
		}
	}
}

// dropSilentPublishers forgets those that have been listed as silent for a time, or have gone. f.mu is held.
func (f *Fleet) dropSilentPublishers(now time.Time, after time.Duration) (dropped bool) {
	maps.DeleteFunc(f.publishers, func(_ string, p *publisher) bool {
		if t := p.target; t.State == stateSilent && !t.removed && now.Sub(time.UnixMilli(t.Since)) >= after {
			f.remove(t)
			dropped = true
		}
		return p.target.removed && now.Sub(p.seen) >= f.options.Expiry+after
	})
	return dropped
}
