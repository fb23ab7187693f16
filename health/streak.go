package health

import (
	"math"
	"sync/atomic"

	"github.com/seawall-go/seawall/stream"
)

// A streak counts errors in a row as they are published, since the bus does not keep records in order.
// The high half is the newest generation seen, and the low half its errors since its last success.
type streak struct{ word atomic.Uint64 }

func (s *streak) note(r *stream.Record) {
	if fresh := uint64(r.Generation) << 32; s.word.Load() != fresh || r.Kind.Has(stream.Errors) {
		s.change(r, fresh)
	}
}

func (s *streak) change(r *stream.Record, fresh uint64) {
	for r.Kind.Has(stream.Outcomes) {
		old := s.word.Load()
		next, age := old, int32(uint32(old>>32)-r.Generation)
		if age > 0 {
			return
		}
		if age < 0 || r.Kind.Has(stream.Success) {
			next = fresh
		}
		if r.Kind.Has(stream.Errors) && uint32(next) < math.MaxUint32 {
			next++
		}
		if next == old || s.word.CompareAndSwap(old, next) {
			return
		}
	}
}

func (s *streak) count() int64 { return int64(uint32(s.word.Load())) }
