package collapse_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/collapse"
)

// BenchmarkGet has as many callers as a batch has keys, so that batches go by size. The time for a call
// includes its share of building the reply.
func BenchmarkGet(b *testing.B) {
	for _, scoped := range []bool{false, true} {
		for _, size := range []int{1, 10, 100, 1000} {
			b.Run(fmt.Sprintf("scoped=%v/size=%d", scoped, size), func(b *testing.B) {
				eng := seawall.New(nil)
				defer eng.Close()
				c := collapse.New(eng.MustDefine("bench", seawall.Config{BatchSize: size}), identity, nil)
				defer c.Close()
				var (
					next    atomic.Int64
					callers sync.WaitGroup
				)
				b.ReportAllocs()
				for range size {
					callers.Go(func() {
						parent, cancel := context.WithCancel(b.Context())
						defer cancel()
						for key := next.Add(1); key <= int64(b.N); key = next.Add(1) {
							ctx := parent
							if scoped {
								ctx = seawall.WithRequestScope(parent)
							}
							if v, err := c.Get(ctx, key); v != key {
								b.Error(key, v, err)
							}
						}
					})
				}
				callers.Wait()
			})
		}
	}
}

func identity(_ context.Context, keys []int64) (map[int64]int64, error) {
	values := make(map[int64]int64, len(keys))
	for _, key := range keys {
		values[key] = key
	}
	return values, nil
}
