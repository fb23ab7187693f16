package feed

import (
	"fmt"
	"math"
	"time"

	"github.com/seawall-go/seawall/stream"
)

const (
	// adviceSuccesses is how many successes it takes to know how long the slower ones are.
	adviceSuccesses = 50
	// A timeout is too near under nearFactor times that, and too far over farFactor times it.
	nearFactor = 1.5
	farFactor  = 100
	// roomFactor times it is suggested.
	roomFactor = 3
	// shortestTail is the lowest UsualTail, which stands for anything up to it.
	shortestTail = 0.05
)

// TimeoutAdvice says that a command's timeout does not suit what its successes take.
type TimeoutAdvice struct {
	// Problem is "near" if healthy calls may time out, or "far" if a hang would hold callers needlessly long.
	Problem   string  `json:"problem"`
	Suggested float64 `json:"suggested"`
	// Text is a phrase such as "the timeout of 250ms is close to the 240ms that slow successes take; try 1s".
	Text string `json:"text"`
}

func (c *Command) timeoutAdvice() TimeoutAdvice {
	tail := c.UsualTail
	if c.Timeout <= 0 || tail <= 0 || c.Drill || c.Total.Of(stream.Success) < adviceSuccesses {
		return TimeoutAdvice{}
	}
	if c.Timeout >= farFactor*tail {
		suggested := max(roundUp(roomFactor*tail), 1) // a second rides out a lost packet or a new connection
		return TimeoutAdvice{"far", suggested, fmt.Sprintf("the timeout of %s is far above the %s within which 99%% of successes end; try %s",
			secondsText(c.Timeout), secondsText(tail), secondsText(suggested))}
	}
	if tail <= shortestTail {
		if c.Condition.Level == Down {
			return TimeoutAdvice{} // the window's latencies are those of errors
		}
		tail = min(tail, c.Latency.P99)
	}
	if c.Timeout >= nearFactor*tail {
		return TimeoutAdvice{}
	}
	suggested := roundUp(roomFactor * tail)
	return TimeoutAdvice{"near", suggested, fmt.Sprintf("the timeout of %s is close to the %s that slow successes take; try %s",
		secondsText(c.Timeout), secondsText(min(tail, c.Timeout)), secondsText(suggested))}
}

// roundUp gives the next number that is 1, 2, 3 or 5 times a power of ten.
func roundUp(v float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(v))))
	for _, digit := range [...]float64{1, 2, 3, 5} {
		if digit*power >= v {
			return Brief(digit * power)
		}
	}
	return Brief(10 * power)
}

// secondsText keeps about three digits, in the form that a config file takes.
func secondsText(seconds float64) string {
	unit := time.Duration(math.Pow10(int(math.Log10(seconds)+9) - 2))
	return time.Duration(seconds * float64(time.Second)).Round(unit).String()
}
