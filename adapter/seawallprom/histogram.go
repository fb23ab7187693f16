package seawallprom

import (
	dto "github.com/prometheus/client_model/go"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/feed"
)

// durations is the latency of each command, as a histogram that is both classic and native.
func durations(name, help string) family {
	// Prometheus's default bounds, and a few more at each end.
	bounds := []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}
	lastBins := make([]int, len(bounds))
	for i, bound := range bounds {
		lastBins[i] = bucket.BinOf(bound)
	}
	schema, zeroThreshold := int32(bucket.Schema), bucket.UpperBound(bucket.MinBin)

	filler := func(n int) func(*dto.Metric, *feed.Command, int) {
		histograms, sums, counts := make(slab[dto.Histogram], n), make(slab[float64], n), make(slab[uint64], n*(len(bounds)+2))
		buckets, lists := make(slab[dto.Bucket], n*len(bounds)), make(slab[*dto.Bucket], n*len(bounds))
		cumulative := make([]uint64, len(bounds))
		return func(m *dto.Metric, s *feed.Command, _ int) {
			h := histograms.next()
			h.SampleCount, h.SampleSum = counts.put(s.TotalLatency.Count()), sums.put(s.TotalLatency.Sum())

			accumulate(cumulative, lastBins, s.TotalLatency)
			h.Bucket = lists.take(len(bounds))
			for i := range bounds {
				h.Bucket[i] = buckets.next()
				h.Bucket[i].UpperBound, h.Bucket[i].CumulativeCount = &bounds[i], counts.put(cumulative[i])
			}

			h.Schema, h.ZeroThreshold, h.ZeroCount = &schema, &zeroThreshold, counts.next()
			setNative(h, s.TotalLatency)
			m.Histogram = h
		}
	}
	return perCommand().family(dto.MetricType_HISTOGRAM, name, help, split{}, filler)
}

// accumulate counts the values in or below each of lastBins. Taking in the whole bin that holds a bound
// means that a latency exactly on the bound, as a timeout often is, never counts as above it.
func accumulate(counts []uint64, lastBins []int, latency bucket.Histogram) {
	var seen uint64
	i := 0
	for bin, count := range latency.Bins() {
		for ; i < len(lastBins) && lastBins[i] < bin; i++ {
			counts[i] = seen
		}
		seen += count
	}
	for ; i < len(lastBins); i++ {
		counts[i] = seen
	}
}

// setNative writes the bins, which are native buckets already, as spans and differences of counts.
func setNative(h *dto.Histogram, latency bucket.Histogram) {
	bins, runs, next := 0, 1, 0 // at least as many as are needed
	for bin := range latency.Bins() {
		if bins++; bin != next {
			runs++
		}
		next = bin + 1
	}
	spans, offsets, lengths := make(slab[dto.BucketSpan], runs), make(slab[int32], runs), make(slab[uint32], runs)
	h.PositiveSpan, h.PositiveDelta = make([]*dto.BucketSpan, 0, runs), make([]int64, 0, bins)

	var span *dto.BucketSpan
	var previous int64
	next = 0
	for bin, count := range latency.Bins() {
		if bin == bucket.MinBin {
			*h.ZeroCount = count
			continue
		}
		if span == nil || bin != next {
			span = spans.next()
			span.Offset, span.Length = offsets.put(int32(bin-next)), lengths.next()
			h.PositiveSpan = append(h.PositiveSpan, span)
		}
		*span.Length++
		h.PositiveDelta = append(h.PositiveDelta, int64(count)-previous)
		previous, next = int64(count), bin+1
	}
}
