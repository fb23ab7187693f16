package health

import (
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/stream"
)

// sliceCapacity leaves room for the sum of several kinds, and for the rest of a batch.
const sliceCapacity = 1 << 29

// A slice is one bucket of the window of counts. Slices are most of a command's memory, so their counts
// are narrow, and one that fills up is continued in another.
type slice struct {
	counts                           [stream.NumKinds]uint32
	calls, errors, slow              uint32
	maxInFlight, maxBulkheadInFlight int32
	batchSizes                       *bucket.Recorder // nil for all but collapsed commands
}

func (s *slice) add(kinds stream.Kind, n int) (full bool) {
	for kind := range kinds.Each() {
		count := &s.counts[kind.Index()]
		*count += uint32(n)
		full = full || *count >= sliceCapacity
	}
	return full
}

func (s *slice) wideCounts() (counts bucket.Counts) {
	for i, n := range s.counts {
		counts[i] = uint64(n)
	}
	return counts
}
