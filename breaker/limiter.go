package breaker

import (
	"math"
	"time"
)

type limiter struct{ rules *Rules }

func (l *limiter) review(reading, step) {}
func (l *limiter) pace() time.Duration  { return 10 * time.Millisecond }
func (l *limiter) limit() int32         { return math.MaxInt32 }
