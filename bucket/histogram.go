package bucket

import (
	"iter"
	"math"
)

// A Histogram is an immutable distribution of values, such as latencies in seconds. Its percentiles
// are within 1.1% of the true ones for values from 2⁻²⁰ to 2³². The zero value is empty.
type Histogram struct {
	// bins has two varints for each bin that holds values, as MarshalText describes. That is a quarter of
	// the size of cells, and a fleet keeps a hundred thousand histograms.
	bins []byte
	summary
}

type summary struct {
	count         uint64
	sum, min, max float64
}

// Count is the number of values.
func (h Histogram) Count() uint64 { return h.count }

// Sum is the total of the values.
func (h Histogram) Sum() float64 { return h.sum }

// Min is the smallest value, or 0 if there are none.
func (h Histogram) Min() float64 { return h.min }

// Max is the largest value, or 0 if there are none.
func (h Histogram) Max() float64 { return h.max }

// Mean is the average value, or 0 if there are none.
func (h Histogram) Mean() float64 { return h.sum / float64(max(h.count, 1)) }

// Percentile is the smallest value that p percent of the values do not exceed, or 0 if there are none.
func (h Histogram) Percentile(p float64) float64 {
	// The margin keeps 99.9% of 1,000 from rounding up to the thousandth value.
	rank := math.Ceil(p*float64(h.count)/100 - 1e-9)
	if rank >= float64(h.count) {
		return h.max
	}
	var seen uint64
	for bin, count := range h.Bins() {
		if seen += count; float64(seen) < rank {
			continue
		}
		if rank <= 1 || bin == MinBin {
			return h.min
		}
		middle := math.Sqrt(UpperBound(bin-1) * UpperBound(bin))
		return min(max(middle, h.min), h.max)
	}
	return h.max
}

// Bins yields each bin that holds values, with their number, from the lowest up. See [UpperBound].
func (h Histogram) Bins() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for at, bin := 0, MinBin-1; at < len(h.bins); {
			step, count, size := uint64(h.bins[at]), uint64(h.bins[at+1]), 2
			if step|count >= 0x80 {
				step, count, size = longBin(h.bins[at:])
			}
			if at, bin = at+size, bin+int(step); !yield(bin, count) {
				return
			}
		}
	}
}

// Since returns the values that h has gained since it was earlier. Their Min and Max are known only to
// the width of a bin. A bin that has shrunk counts as unchanged.
func (h Histogram) Since(earlier Histogram) Histogram {
	if earlier.count == 0 {
		return h
	}
	var before, gained Recorder
	before.Merge(earlier)
	old := before.cells
	for bin, n := range h.Bins() {
		for len(old) > 0 && old[0].bin() < bin {
			old = old[1:]
		}
		if len(old) > 0 && old[0].bin() == bin {
			n -= min(old[0].count(), n)
		}
		if n > 0 {
			gained.cells, gained.count = append(gained.cells, cellOf(bin, n)), gained.count+n
		}
	}
	if gained.count == 0 {
		return Histogram{}
	}
	lowest, highest := gained.cells[0].bin(), gained.cells[len(gained.cells)-1].bin()
	gained.sum, gained.min, gained.max = max(h.sum-earlier.sum, 0), h.min, min(h.max, UpperBound(highest))
	if lowest > MinBin {
		gained.min = max(h.min, UpperBound(lowest-1))
	}
	gained.min = min(gained.min, gained.max)
	return gained.Histogram()
}
