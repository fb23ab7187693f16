package feed

// BlendWindows joins a count of n over a window of a seconds with a count of m over one of b. It returns the
// window over which the sum of the counts gives the sum of the rates.
func BlendWindows(a float64, n uint64, b float64, m uint64) float64 {
	switch {
	case a == b, m == 0 && a > 0:
		return a
	case n == 0:
		return b
	default:
		return Brief(float64(n+m) / (float64(n)/a + float64(m)/b))
	}
}
