package tracker

import (
	"math"
	"time"
)

const (
	// Latencies under usualFloor are only counted. The bins above it are a quarter of a doubling wide,
	// and reach to about an hour.
	usualFloor        = 50 * time.Millisecond
	usualBins         = 64
	usualBinsPerTwice = 4
	// usualMemory is how many successes it takes for the older ones to count half.
	usualMemory = 1000
)

// usualLatency is a coarse histogram of the latest successes. It forgets by count and not by time, so
// it outlasts an outage.
type usualLatency struct {
	count uint16
	slow  *[usualBins]uint16 // nil until one takes usualFloor
}

func (u *usualLatency) add(latency time.Duration) {
	if u.count++; latency >= usualFloor || u.count >= 2*usualMemory {
		u.addRare(latency)
	}
}

func (u *usualLatency) addRare(latency time.Duration) {
	if latency >= usualFloor {
		if u.slow == nil {
			u.slow = new([usualBins]uint16)
		}
		u.slow[min(int(usualBinsPerTwice*math.Log2(float64(latency)/float64(usualFloor))), usualBins-1)]++
	}
	if u.count >= 2*usualMemory {
		u.count /= 2
		for i := 0; u.slow != nil && i < usualBins; i++ {
			u.slow[i] /= 2
		}
	}
}

func (u *usualLatency) tail() time.Duration {
	if u.count == 0 {
		return 0
	}
	for i, slower := usualBins-1, uint16(0); u.slow != nil && i >= 0; i-- {
		if slower += u.slow[i]; slower > u.count/100 {
			return time.Duration(float64(usualFloor) * math.Exp2(float64(i+1)/usualBinsPerTwice))
		}
	}
	return usualFloor
}
