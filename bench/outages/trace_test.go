package outages

import (
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

// trace plays an hour of real requests to a language model, speed times as fast: healthy, and with the
// last 90 s of every 600 down. testdata/README.md has the source.
func trace(speed float64) []workload {
	file := measure.Must(os.Open("testdata/llm-conversation.csv"))
	defer file.Close()
	var calls []call
	for i, row := range measure.Must(csv.NewReader(file).ReadAll())[1:] {
		number := func(column int) float64 { return measure.Must(strconv.ParseFloat(row[column], 64)) }
		latency := min(0.05+0.0001*number(1)+0.03*number(2), 55)
		calls = append(calls, call{at: number(0)/1000/speed + float64(i)*1e-9, latency: latency / speed})
	}

	length := calls[len(calls)-1].at
	healthy := workload{
		family: family{rate: float64(len(calls)) / length, latency: 6.5 / speed, failLatency: 0.05 / speed},
		name:   fmt.Sprintf("healthy, %gx", speed), healthy: true, length: length, timeout: 60 / speed,
		calls: func(*rand.Rand) []call { return calls },
	}
	faults := healthy
	faults.name, faults.healthy = fmt.Sprintf("faults, %gx", speed), false
	faults.change = func(t float64, c *conditions) {
		if t *= speed; math.Mod(t, 600) >= 510 {
			c.failing, c.hanging = 1, int(t/600)%2 == 1
		}
	}
	return []workload{faults, healthy}
}
