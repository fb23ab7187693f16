package feed

import (
	"math"

	"github.com/seawall-go/seawall/bucket"
)

// A Distribution describes latencies, or the sizes of batches.
type Distribution struct {
	Mean float64 `json:"mean"`
	Min  float64 `json:"min"`
	P25  float64 `json:"p25"`
	P50  float64 `json:"p50"`
	P75  float64 `json:"p75"`
	P90  float64 `json:"p90"`
	P95  float64 `json:"p95"`
	P99  float64 `json:"p99"`
	P995 float64 `json:"p995"`
	Max  float64 `json:"max"`
	// Approximate says that some of it came from Hystrix, which has no histograms. Histogram is then empty.
	Approximate bool             `json:"approximate,omitempty"`
	Histogram   bucket.Histogram `json:"histogram,omitzero"`
}

// A Percentile is one of a [Distribution]'s fields, with the percentage that it stands for.
type Percentile struct {
	Percent float64
	Value   *float64
}

// Percentiles lists the fields from Min to Max.
func (d *Distribution) Percentiles() [9]Percentile {
	return [...]Percentile{
		{0, &d.Min}, {25, &d.P25}, {50, &d.P50}, {75, &d.P75}, {90, &d.P90}, {95, &d.P95}, {99, &d.P99}, {99.5, &d.P995}, {100, &d.Max},
	}
}

// Describe gives the distribution of a histogram.
func Describe(h bucket.Histogram) Distribution {
	if h.Count() == 0 {
		return Distribution{}
	}
	d := Distribution{Mean: Brief(h.Mean()), Histogram: h}
	for _, p := range d.Percentiles() {
		*p.Value = Brief(h.Percentile(p.Percent))
	}
	return d
}

// Brief rounds to five significant digits, which is finer than a histogram and keeps JSON short.
func Brief(v float64) float64 {
	if v < 1e-12 || v >= 1e5 {
		return math.Round(v)
	}
	scale := math.Pow10(4 - int(math.Floor(math.Log10(v))))
	return math.Round(v*scale) / scale
}
