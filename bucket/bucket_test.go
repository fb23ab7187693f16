package bucket_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/stream"
)

func ExampleRecorder_Merge() {
	var fast, slow bucket.Recorder
	for range 990 {
		fast.Add(0.010)
	}
	for range 10 {
		slow.Add(1)
	}
	fast.Merge(slow.Histogram())
	all := fast.Histogram()
	fmt.Printf("%.3f %.3f\n", all.Percentile(50), all.Percentile(100))
	// Output: 0.010 1.000
}

func samples(random *rand.Rand) []float64 {
	// Spread evenly over the magnitudes from a microsecond to an hour, or bunched within a few.
	low, span := math.Log(1e-6), math.Log(3600/1e-6)
	from := low + random.Float64()*span
	to := from + random.Float64()*(low+span-from)
	values := make([]float64, 1+random.IntN(2000))
	for i := range values {
		values[i] = math.Exp(from + random.Float64()*(to-from))
	}
	return values
}

func record(values []float64) bucket.Histogram {
	var r bucket.Recorder
	for _, v := range values {
		r.Add(v)
	}
	return r.Histogram()
}

func TestPercentilesAreWithinTheirStatedError(t *testing.T) {
	for seed := range uint64(200) {
		values := samples(rand.New(rand.NewPCG(seed, 0)))
		h := record(values)
		slices.Sort(values)
		for _, perMille := range []int{0, 10, 250, 500, 900, 990, 995, 999, 1000} {
			rank := max((perMille*len(values)+999)/1000, 1)
			require.InEpsilon(t, values[rank-1], h.Percentile(float64(perMille)/10), 0.011, "seed %d", seed)
		}
	}
	assert.Zero(t, bucket.Histogram{}.Percentile(50))
	assert.Zero(t, record([]float64{0, 0, 0, 5}).Percentile(50))
}

func TestMergingEqualsRecordingEverything(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		var merged bucket.Recorder
		var all []float64
		for range 1 + random.IntN(4) {
			values := samples(random)
			merged.Merge(record(values))
			all = append(all, values...)
		}
		got, want := merged.Histogram(), record(all)
		require.Equal(t, bins(want), bins(got))
		require.Equal(t, [...]float64{want.Min(), want.Max(), float64(want.Count())}, [...]float64{got.Min(), got.Max(), float64(got.Count())})
		require.InEpsilon(t, want.Mean(), got.Mean(), 1e-9)
	}
}

func bins(h bucket.Histogram) (pairs [][2]int) {
	for bin, n := range h.Bins() {
		pairs = append(pairs, [2]int{bin, int(n)})
	}
	return pairs
}

func TestEachBoundBelongsToTheBinBelowIt(t *testing.T) {
	const top = 32 * 32
	for bin := bucket.MinBin; bin < top; bin++ {
		bound := bucket.UpperBound(bin)
		require.InEpsilon(t, math.Exp2(float64(bin)/32), bound, 1e-12)
		require.Equal(t, bin, bucket.BinOf(bound))
		require.Equal(t, bin+1, bucket.BinOf(math.Nextafter(bound, math.Inf(1))))
	}
	assert.Equal(t, top, bucket.BinOf(math.Inf(1)))
	assert.Equal(t, bucket.MinBin, bucket.BinOf(math.NaN()))
}

func TestHistogramSurvivesJSON(t *testing.T) {
	for _, want := range []bucket.Histogram{{}, record(samples(rand.New(rand.NewPCG(1, 2))))} {
		data, err := json.Marshal(want)
		require.NoError(t, err)
		var got bucket.Histogram
		require.NoError(t, json.Unmarshal(data, &got))
		assert.Equal(t, want, got)
	}
}

func FuzzHistogramDecoder(f *testing.F) {
	text, _ := record([]float64{0, 0.001, 2, 2}).MarshalText()
	good, _ := base64.StdEncoding.AppendDecode(nil, text)
	f.Add(good)
	f.Add(good[:len(good)-1])
	f.Fuzz(func(t *testing.T, data []byte) {
		var h, again bucket.Histogram
		if h.UnmarshalText(base64.StdEncoding.AppendEncode(nil, data)) != nil {
			return
		}
		assert.GreaterOrEqual(t, h.Percentile(50), h.Min())
		assert.LessOrEqual(t, h.Percentile(50), h.Max())
		data, _ = h.MarshalText()
		require.NoError(t, again.UnmarshalText(data))
		assert.Equal(t, h, again)
	})
}

func TestCountsAreNamedInJSON(t *testing.T) {
	var counts bucket.Counts
	counts.Add(stream.ShortCircuited|stream.Shed, 2)
	data, err := json.Marshal(counts)
	require.NoError(t, err)
	var named map[string]int
	require.NoError(t, json.Unmarshal(data, &named))
	assert.Len(t, named, stream.NumKinds)
	assert.Equal(t, [...]int{2, 2, 0}, [...]int{named["short_circuited"], named["shed"], named["success"]})
}

func TestSinceUndoesAMerge(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 2))
		before, after := samples(random), samples(random)
		got, want := record(slices.Concat(before, after)).Since(record(before)), record(after)
		require.Equal(t, bins(want), bins(got))
		require.InEpsilon(t, want.Min(), got.Min(), 0.022)
		require.InEpsilon(t, want.Max(), got.Max(), 0.022)
		require.Zero(t, want.Since(record(slices.Concat(before, after))))
	}
}
