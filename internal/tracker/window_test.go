package tracker

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWindowAgreesWithAListOfEvents(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		buckets, width := 1+random.IntN(12), time.Duration(1+random.IntN(5))*time.Millisecond
		var w window[int]
		w.Resize(width*time.Duration(buckets), buckets)
		var events []time.Duration
		var now time.Duration
		expired := 0
		for range 300 {
			now += time.Duration(random.ExpFloat64()*float64(width)) * time.Duration(random.IntN(3)*random.IntN(9)/4)
			if random.IntN(3) > 0 {
				*w.At(now)++
				events = append(events, now)
			}
			w.Expire(now, func(n *int) { expired += *n })
			got, want := 0, 0
			for _, n := range w.All() {
				got += *n
			}
			for _, at := range events {
				if int(now/width-at/width) < buckets {
					want++
				}
			}
			require.Equal(t, want, got, "seed %d", seed)
			require.Equal(t, len(events), got+expired, "seed %d", seed)
		}
	}
}

func TestResizedWindowKeepsItsBuckets(t *testing.T) {
	var w window[int]
	w.Resize(10*time.Second, 10)
	*w.At(1500 * time.Millisecond)++
	w.Resize(time.Minute, 2)
	*w.At(2 * time.Second)++
	w.Expire(59*time.Second, nil)
	kept := 0
	for _, n := range w.All() {
		kept += *n
	}
	assert.Equal(t, 2, kept)
	w.Expire(62*time.Second, nil)
	assert.Empty(t, maps.Collect(w.All()))
}
