package series

// Bounds are the upper bounds of a classic histogram's buckets, in seconds. They are Prometheus's
// defaults, and a few more at each end.
func Bounds() []float64 {
	return []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}
}
