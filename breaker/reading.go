package breaker

import (
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// A reading is a snapshot's running totals.
type reading struct {
	at                     time.Time
	ended, refused         uint64
	successes, errors      uint64
	waiting                int // calls that have started and not ended
	successTime, errorTime time.Duration
	slowest                time.Duration
}

// A step is what happened between two readings. Times are in seconds.
type step struct {
	seconds                         float64
	arrived, started, ended         float64
	successes, errors               float64
	successTime, errorTime, slowest float64
}

func read(s *health.Snapshot) reading {
	return reading{
		at:    s.Time,
		ended: s.Total.Of(stream.Outcomes &^ stream.ShortCircuited), refused: s.Total.Of(stream.ShortCircuited),
		successes: s.Total.Of(stream.Success), errors: s.Total.Of(stream.Errors),
		waiting:     max(s.InFlight-s.Parked, 0),
		successTime: s.SuccessTime, errorTime: s.ErrorTime, slowest: s.Slowest,
	}
}

// since reports false if r is the older of the two, which happens when snapshots race.
func (r reading) since(old reading) (step, bool) {
	if old.at.IsZero() {
		return step{}, true
	}
	if r.at.Before(old.at) || r.ended < old.ended || r.refused < old.refused {
		return step{}, false
	}
	s := step{
		seconds: r.at.Sub(old.at).Seconds(), ended: float64(r.ended - old.ended),
		successes: float64(r.successes - old.successes), errors: float64(r.errors - old.errors),
		successTime: (r.successTime - old.successTime).Seconds(), errorTime: (r.errorTime - old.errorTime).Seconds(),
		slowest: r.slowest.Seconds(),
	}
	s.started = s.ended + float64(r.waiting-old.waiting)
	s.arrived = s.started + float64(r.refused-old.refused)
	return s, true
}

// An average is a ratio of two sums, in which old terms fade.
type average struct{ sum, weight float64 }

// add fades what is there by how large weight is beside memory.
func (a *average) add(sum, weight, memory float64) {
	keep := memory / (memory + max(weight, 0))
	a.sum, a.weight = a.sum*keep+sum, a.weight*keep+weight
}

func (a *average) value() float64 {
	if a.weight <= 0 {
		return 0
	}
	return a.sum / a.weight
}
