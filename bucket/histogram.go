package bucket

import (
	"iter"
	"math"
	"slices"
)

// A Histogram is an immutable distribution of values, such as latencies in seconds. Its percentiles
// are within 1.1% of the true ones for values from 2⁻²⁰ to 2³². The zero value is empty.
type Histogram struct {
	cells         []cell // sorted, with no empty one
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
	for _, c := range h.cells {
		if seen += c.count(); float64(seen) < rank {
			continue
		}
		if rank <= 1 || c.bin() == MinBin {
			return h.min
		}
		middle := math.Sqrt(UpperBound(c.bin()-1) * UpperBound(c.bin()))
		return min(max(middle, h.min), h.max)
	}
	return h.max
}

// Bins yields each bin that holds values, with their number, from the lowest up. See [UpperBound].
func (h Histogram) Bins() iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for _, c := range h.cells {
			if !yield(c.bin(), c.count()) {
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
	var gained Histogram
	old := earlier.cells
	for _, c := range h.cells {
		for len(old) > 0 && old[0].bin() < c.bin() {
			old = old[1:]
		}
		n := c.count()
		if len(old) > 0 && old[0].bin() == c.bin() {
			n -= min(old[0].count(), n)
		}
		if n > 0 {
			gained.cells, gained.count = append(gained.cells, cellOf(c.bin(), n)), gained.count+n
		}
	}
	if gained.count == 0 {
		return gained
	}
	lowest, highest := gained.cells[0].bin(), gained.cells[len(gained.cells)-1].bin()
	gained.sum, gained.min, gained.max = max(h.sum-earlier.sum, 0), h.min, min(h.max, UpperBound(highest))
	if lowest > MinBin {
		gained.min = max(h.min, UpperBound(lowest-1))
	}
	gained.min = min(gained.min, gained.max)
	return gained
}

// A Recorder builds a [Histogram]. The zero value is empty. Do not copy one that is in use.
type Recorder struct {
	h    Histogram
	last int // where the previous value went, since the next often goes there too
}

// Add records one value, which must not be negative.
func (r *Recorder) Add(v float64) {
	r.summarize(1, v, v, v)
	r.add(cellOf(BinOf(v), 1))
}

// Merge records every value of h. The result is the same as if they had been added one by one.
func (r *Recorder) Merge(h Histogram) {
	if h.count == 0 {
		return
	}
	if r.h.count == 0 {
		r.h.cells = append(r.h.cells, h.cells...)
	} else {
		r.last = 0
		for _, c := range h.cells {
			// Both are sorted, so stepping along finds each place without a search.
			for r.last < len(r.h.cells) && r.h.cells[r.last].bin() < c.bin() {
				r.last++
			}
			r.add(c)
		}
	}
	r.summarize(h.count, h.sum, h.min, h.max)
}

// MergeRecorder is Merge of what other holds, without copying it first.
func (r *Recorder) MergeRecorder(other *Recorder) { r.Merge(other.h) }

// Histogram returns a copy of what has been recorded.
func (r *Recorder) Histogram() Histogram {
	h := r.h
	h.cells = slices.Clone(h.cells)
	return h
}

// Reset empties the recorder and keeps its memory.
func (r *Recorder) Reset() { *r = Recorder{h: Histogram{cells: r.h.cells[:0]}} }

func (r *Recorder) summarize(count uint64, sum, lowest, highest float64) {
	if lowest < r.h.min || r.h.count == 0 {
		r.h.min = lowest
	}
	if highest > r.h.max {
		r.h.max = highest
	}
	r.h.count += count
	r.h.sum += sum
}

func (r *Recorder) add(c cell) {
	cells := r.h.cells
	if r.last >= len(cells) || cells[r.last].bin() != c.bin() {
		r.last, _ = slices.BinarySearch(cells, c&^maxCount)
		if r.last == len(cells) || cells[r.last].bin() != c.bin() {
			r.h.cells = slices.Insert(cells, r.last, c)
			return
		}
	}
	cells[r.last] += c & maxCount
}
