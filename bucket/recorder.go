package bucket

import "slices"

// A Recorder builds a [Histogram]. The zero value is empty. Do not copy one that is in use.
type Recorder struct {
	cells []cell // sorted, with no empty one
	summary
	last int // where the previous value went, since the next is often near it
}

// Add records one value, which must not be negative.
func (r *Recorder) Add(v float64) {
	r.summarize(1, v, v, v)
	bin := BinOf(v)
	if r.last < len(r.cells) {
		// Where the bins have no gaps, as they seldom do among common values, this finds it without a search.
		if at := r.last + bin - r.cells[r.last].bin(); at >= 0 && at < len(r.cells) && r.cells[at].bin() == bin {
			r.cells[at]++
			r.last = at
			return
		}
	}
	r.last, _ = slices.BinarySearch(r.cells, cellOf(bin, 0))
	r.mergeFrom(r.last, cellOf(bin, 1))
}

// Merge records every value of h. The result is the same as if they had been added one by one.
func (r *Recorder) Merge(h Histogram) {
	if h.count == 0 {
		return
	}
	r.cells = slices.Grow(r.cells, max(len(h.bins)/2-len(r.cells), 0))
	at := 0
	for bin, count := range h.Bins() {
		if at < len(r.cells) && r.cells[at].bin() == bin { // nearly always, when many are merged
			r.cells[at] += cell(count)
			at++
		} else {
			at = r.mergeFrom(at, cellOf(bin, count))
		}
	}
	r.summarize(h.count, h.sum, h.min, h.max)
}

// MergeRecorder is Merge of what other holds, without copying it first.
func (r *Recorder) MergeRecorder(other *Recorder) {
	switch {
	case other.count == 0:
		return
	case r.count == 0:
		r.cells = append(r.cells, other.cells...)
	default:
		at := 0
		for _, c := range other.cells {
			at = r.mergeFrom(at, c)
		}
	}
	r.summarize(other.count, other.sum, other.min, other.max)
}

// Histogram returns a copy of what has been recorded.
func (r *Recorder) Histogram() Histogram {
	if r.count == 0 {
		return Histogram{}
	}
	return Histogram{pack(r.cells), r.summary}
}

func (r *Recorder) summarize(count uint64, sum, lowest, highest float64) {
	if lowest < r.min || r.count == 0 {
		r.min = lowest
	}
	if highest > r.max {
		r.max = highest
	}
	r.count += count
	r.sum += sum
}

// mergeFrom adds c, which belongs at or after at, and returns the place after it. Both sides of a merge
// are sorted, so stepping along finds each place without a search.
func (r *Recorder) mergeFrom(at int, c cell) int {
	for at < len(r.cells) && r.cells[at] < c&^maxCount {
		at++
	}
	if at < len(r.cells) && r.cells[at].bin() == c.bin() {
		r.cells[at] += c & maxCount
	} else {
		r.cells = slices.Insert(r.cells, at, c)
	}
	return at + 1
}
