package tracker

import (
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// sliceCapacity leaves room for the sum of several kinds, and for the rest of a batch.
const sliceCapacity = 1 << 29

// A slice is one bucket of the window of counts. Slices are most of a command's memory, so their counts
// are narrow, and one that fills up is continued in another.
type slice struct {
	successes, began, streamsEnded   uint32
	calls, errors, slow              uint32 // its part of the tally
	maxInFlight, maxBulkheadInFlight int32
	others                           *otherCounts // nil while it has seen only successes and streams
}

type otherCounts struct {
	counts     [stream.NumKinds]uint32
	shed       [stream.NumPriorities]uint32
	batchSizes *bucket.Recorder // nil for all but collapsed commands
}

func (s *slice) add(kinds stream.Kind, n int) (full bool) {
	for kind := range kinds.Each() {
		var count *uint32
		switch kind {
		case stream.Success:
			count = &s.successes
		case stream.Began:
			count = &s.began
		default:
			count = &s.other().counts[kind.Index()]
		}
		*count += uint32(n)
		full = full || *count >= sliceCapacity
	}
	return full
}

func (s *slice) addBatch(size int32) {
	o := s.other()
	if o.batchSizes == nil {
		o.batchSizes = new(bucket.Recorder)
	}
	o.batchSizes.Add(float64(size))
}

func (s *slice) other() *otherCounts {
	if s.others == nil {
		s.others = new(otherCounts)
	}
	return s.others
}

func (s *slice) tally() health.Tally {
	return health.Tally{Calls: int64(s.calls), Errors: int64(s.errors), Slow: int64(s.slow)}
}

func (s *slice) wideCounts() (counts bucket.Counts) {
	if s.others != nil {
		for i, n := range s.others.counts {
			counts[i] = uint64(n)
		}
	}
	counts[stream.Success.Index()], counts[stream.Began.Index()] = uint64(s.successes), uint64(s.began)
	return counts
}
