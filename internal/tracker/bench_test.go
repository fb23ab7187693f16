package tracker_test

import (
	"slices"
	"testing"

	"github.com/seawall-go/seawall/stream"
)

// BenchmarkFold times a batch of 128 records of healthy calls.
func BenchmarkFold(b *testing.B) {
	for name, call := range map[string][]stream.Record{
		"calls":   {{Kind: stream.Success, At: 9 * ms, Latency: ms}},
		"streams": {{Kind: stream.Began, At: 9 * ms, Latency: ms}, {Kind: stream.Success, At: 9 * ms, Latency: ms, Streamed: true}},
	} {
		b.Run(name, func(b *testing.B) {
			db, batch := track(defaults, 0), slices.Repeat(call, 128/len(call))
			b.ReportAllocs()
			for b.Loop() {
				db.Fold(batch)
			}
		})
	}
}
