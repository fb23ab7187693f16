package replica

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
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

func BenchmarkDo(b *testing.B) {
	overSizes(b, func(b *testing.B, s *Set) {
		for b.Loop() {
			_, _ = Do(context.Background(), s, func(context.Context, string) (int, error) { return 1, nil })
		}
	})
}

// BenchmarkDoWithNoReplicas is what BenchmarkDo adds to.
func BenchmarkDoWithNoReplicas(b *testing.B) {
	eng := seawall.New(nil)
	defer eng.Close()
	cmd := eng.MustDefine("orders", seawall.Config{})
	for b.Loop() {
		_, _ = seawall.Do(context.Background(), cmd, func(context.Context) (int, error) { return 1, nil })
	}
}
