package replica

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

func overSizes(b *testing.B, run func(b *testing.B, s *Set)) {
	for _, size := range []int{3, 200} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			eng := seawall.New(nil)
			defer eng.Close()
			var addresses []string
			for i := range size {
				addresses = append(addresses, strconv.Itoa(i))
			}
			s, err := New(eng.MustDefine("orders", seawall.Config{}), addresses...)
			require.NoError(b, err)
			defer s.Close()
			b.ReportAllocs()
			run(b, s)
		})
	}
}

// BenchmarkChoose is all that it takes to choose: the choice, the count of calls in flight, and learning from
// the outcome.
func BenchmarkChoose(b *testing.B) {
	overSizes(b, func(b *testing.B, s *Set) {
		call, success := s.NewCall(s.service), &stream.Record{Kind: stream.Success, Latency: time.Millisecond}
		for b.Loop() {
			call.used = call.used[:0]
			v := call.next(nil, nil)
			v.member.inFlight.Add(1)
			s.learnFrom(v, success)
		}
	})
}

// BenchmarkDo adds the service's command and the replica's.
func BenchmarkDo(b *testing.B) {
	overSizes(b, func(b *testing.B, s *Set) {
		for b.Loop() {
			_, _ = Do(context.Background(), s, func(context.Context, string) (int, error) { return 1, nil })
		}
	})
}
