package outages

import (
	"fmt"
	"math"
	"time"
)

const (
	runTime   = 120.0 // seconds, like every time in this package that is not a Duration
	faultFrom = 30.0
	patience  = 1.0 // after which a caller gives up
)

// A family is one kind of traffic and trouble, on which all ten workloads run.
type family struct {
	rate         float64 // calls a second
	latency      float64 // the median of a good call
	failLatency  float64
	fault, blip  float64 // their lengths
	brown, noise float64 // shares of calls that fail
}

func (f family) String() string {
	ms := func(s float64) time.Duration { return duration(s).Round(10 * time.Microsecond) }
	return fmt.Sprintf("%g calls/s, %v, faults of %v, blips of %v, brownout %g%%, noise %g%%",
		f.rate, ms(f.latency), ms(f.fault), ms(f.blip), math.Round(100*f.brown), math.Round(100*f.noise))
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// conditions are how things stand for a call that arrives at some moment.
type conditions struct {
	traffic  float64 // times the usual
	failing  float64 // the share of calls
	hanging  bool    // failing calls get no answer
	slowdown float64
	twoSpeed bool
	capacity float64 // in calls a second, or 0 for no queue
}

type workload struct {
	name    string
	healthy bool
	at      func(t float64, c *conditions)
}

func (f family) workloads() []workload {
	during := func(length float64, change func(*conditions)) func(float64, *conditions) {
		return func(t float64, c *conditions) {
			if t >= faultFrom && t < faultFrom+length {
				change(c)
			}
		}
	}
	return []workload{
		{"outage", false, during(f.fault, func(c *conditions) { c.failing = 1 })},
		{"hang", false, during(f.fault, func(c *conditions) { c.failing, c.hanging = 1, true })},
		{"blips", false, func(t float64, c *conditions) {
			if t >= 15 && math.Mod(t, 15) < f.blip {
				c.failing = 1
			}
		}},
		{"brownout", false, during(f.fault, func(c *conditions) { c.failing = f.brown })},
		{"overload", false, func(t float64, c *conditions) {
			c.capacity = 1.5 * f.rate
			during(f.fault, func(c *conditions) { c.capacity = f.rate / 2 })(t, c)
		}},
		{"cold", false, func(t float64, c *conditions) {
			switch up := faultFrom + f.fault*12/32; {
			case t >= up:
				c.capacity = f.rate * (0.1 + 1.4*min((t-up)/20, 1))
			case t >= faultFrom:
				c.failing = 1
			}
		}},
		{"noise", true, func(_ float64, c *conditions) { c.failing = f.noise }},
		{"slower", true, during(runTime, func(c *conditions) { c.slowdown = 4 })},
		{"surge", true, during(5, func(c *conditions) { c.traffic = 10 })},
		{"two-speed", true, func(_ float64, c *conditions) { c.twoSpeed = true }},
	}
}
