package outages

import "math"

// A tally counts calls by what became of them.
type tally struct{ good, failed, refused float64 }

// A score is how one guard did on one workload.
type score struct {
	tally
	// possible is good calls less failed ones under a guard that knows the odds, and holds no call.
	possible float64
	sound    float64 // calls that would have worked if sent on arrival
	lost     float64 // those of them that were refused, or held until they timed out
	// immune counts the calls that come during trouble which is not about them, and immuneLost those that were refused.
	immune, immuneLost float64
	brokenSent         float64 // calls that were sent while all like them were failing
	seconds            []tally // by arrival
}

func (s score) regret() float64 { return s.possible - (s.good - s.failed) }

// loss is the share of good calls that the guard lost, in percent.
func (s score) loss() float64 { return 100 * s.lost / s.sound }

// A dependency plays a workload's far end, and keeps the score.
type dependency struct {
	*workload
	score
	idleAt float64 // when it will have worked through its queue
}

func newDependency(w *workload) *dependency {
	return &dependency{workload: w, score: score{seconds: make([]tally, int(w.length)+1)}}
}

// arrive scores what could be made of a call, and reports whether it is sound.
func (d *dependency) arrive(c call) (sound bool) {
	now := d.meets(c, c.at)
	sound = c.luck >= now.failing && now.stall+c.latency*now.slowdown < d.timeout
	switch {
	case now.failing > 0.5: // it is best refused
	case !sound:
		d.possible--
	case now.capacity > 0:
		d.possible += min(1, now.capacity/d.rate)
	default:
		d.possible++
	}
	if sound {
		d.sound++
	}
	if c.immune && d.at(c.at).failing > 0 {
		d.immune++
	}
	return sound
}

// refuse scores a refusal at time t. One that comes after half the timeout is as bad as a failure.
func (d *dependency) refuse(c call, sound bool, t float64) {
	if sound {
		d.lost++
	}
	if c.immune {
		d.immuneLost++
	}
	if t-c.at > d.timeout/2 {
		d.count(c, tally{failed: 1})
	} else {
		d.count(c, tally{refused: 1})
	}
}

// send scores a call that is sent at time t, and says when and how it ends.
func (d *dependency) send(c call, sound bool, t float64) (end float64, r result) {
	now := d.meets(c, t)
	if now.failing == 1 {
		d.brokenSent++
	}
	end = t + now.stall + c.latency*now.slowdown
	switch fails := c.luck < now.failing; {
	case fails && now.hanging:
		end = math.Inf(1)
	case fails:
		end, r = t+d.failLatency, failed
	case now.capacity > 0: // the queue also works through calls whose callers have left
		d.idleAt = max(d.idleAt, t) + 1/now.capacity
		end += d.idleAt - t
	}
	if due := c.at + d.timeout; end >= due {
		if sound && r == good && end-(t-c.at) < due && now.failing == 0 {
			d.lost++
		}
		end, r = due, timedOut
	}
	if r == good {
		d.count(c, tally{good: 1})
	} else {
		d.count(c, tally{failed: 1})
	}
	return end, r
}

func (d *dependency) count(c call, n tally) {
	for _, t := range [...]*tally{&d.tally, &d.seconds[int(c.at)]} {
		t.good, t.failed, t.refused = t.good+n.good, t.failed+n.failed, t.refused+n.refused
	}
}
