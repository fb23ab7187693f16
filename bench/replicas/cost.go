package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/ratelimiter"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/replica"
)

// unreachedRate is a limit, in calls a second, that no run comes near.
const unreachedRate = 1e9

// compareCosts times calls that succeed at once. failsafe-go has the one policy alone. Seawall is timed
// the same way, and also with the circuit, timeout, bulkhead and percentiles that it has by default.
func compareCosts() {
	measure.Header("policy, not triggered", "failsafe-go", "Seawall, that alone", "Seawall, with its defaults")
	alone := seawall.Config{Mode: seawall.Disabled, Timeout: seawall.Off, MaxConcurrent: seawall.Off, LatencyWindow: seawall.Off}
	for _, c := range []struct {
		name   string
		ours   seawall.Config
		theirs failsafe.Policy[int]
	}{
		{"hedge after a delay", seawall.Config{Hedge: time.Second / 2}, hedgepolicy.NewWithDelay[int](time.Second / 2)},
		{"hedge at a percentile", seawall.Config{HedgePercentile: 95}, hedgepolicy.NewWithDelayQuantile[int](0.95, 1000, 20)},
		{"rate limit", seawall.Config{Rate: unreachedRate, Burst: unreachedRate}, ratelimiter.NewBursty[int](unreachedRate, time.Second)},
	} {
		r := measure.Compare(1, failsafeWith(c.theirs), command(c.ours.Over(alone)), command(c.ours))
		against := func(ours measure.Result) string {
			return fmt.Sprintf("%s (%.0f%%)", describe(ours), 100*ours.Nanos/r[0].Nanos)
		}
		measure.Row(c.name, describe(r[0]), against(r[1]), against(r[2]))
	}

	measure.Header("call", "cost")
	for _, r := range measure.Compare(1, command(seawall.Config{}), replicated(3), replicated(200)) {
		measure.Row(r.Name, describe(r))
	}
}

func describe(r measure.Result) string {
	return fmt.Sprintf("%s, %.0f allocs", measure.Time(r.Nanos), r.Allocs)
}

func answer(context.Context) (int, error) { return 1, nil }

func command(cfg seawall.Config) measure.Contender {
	return measure.Contender{Name: "a command with no replicas", Start: func() (func() func(int), func()) {
		eng := seawall.New(nil)
		cmd := eng.MustDefine("orders", cfg)
		return measure.Shared(func(int) { measure.Must(seawall.Do(context.Background(), cmd, answer)) }), eng.Close
	}}
}

func failsafeWith(policy failsafe.Policy[int]) measure.Contender {
	return measure.Contender{Start: func() (func() func(int), func()) {
		executor := failsafe.With(policy)
		run := func(e failsafe.Execution[int]) (int, error) { return answer(e.Context()) }
		return measure.Shared(func(int) { measure.Must(executor.GetWithExecution(run)) }), func() {}
	}}
}

func replicated(size int) measure.Contender {
	return measure.Contender{Name: fmt.Sprint(size, " replicas"), Start: func() (func() func(int), func()) {
		var addresses []string
		for i := range size {
			addresses = append(addresses, strconv.Itoa(i))
		}
		eng := seawall.New(nil)
		set := measure.Must(replica.New(eng.MustDefine("orders", seawall.Config{}), addresses...))
		run := func(ctx context.Context, _ string) (int, error) { return answer(ctx) }
		return measure.Shared(func(int) { measure.Must(replica.Do(context.Background(), set, run)) }), eng.Close
	}}
}
