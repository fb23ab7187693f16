package series

import (
	"math"
	"slices"
	"strings"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

const fallbacks = stream.FallbackSuccess | stream.FallbackFailure | stream.FallbackRejected | stream.FallbackMissing

func callFamilies() []Family {
	command := perCommand()
	return []Family{
		totals("seawall_command_calls_total", "Attempts that have ended, by outcome.", "outcome", stream.Outcomes),
		// Lost calls have no counter, because it would fall each time that a retry saved a call.
		command.single(Counter, "seawall_command_offered_calls_total", "Calls that callers made, however many attempts each took.",
			func(c *feed.Command) float64 { return float64(bucket.Counts(c.Total).Calls()) }),
		command.family(Histogram, "seawall_command_duration_seconds", "Latency of attempts that ran to an answer or a deadline.", "", 1,
			func(c *feed.Command, _ int, p *Point) (string, bool) {
				p.Latency = &c.TotalLatency
				return "", true
			}),
		totals("seawall_command_fallbacks_total", "Calls that needed a fallback, by what came of it.", "result", fallbacks),
		total("seawall_command_retries_total", "Attempts that followed a failed one.", stream.Retry),
		total("seawall_command_hedges_total", "Attempts that ran beside a slow one.", stream.Hedge),
		total("seawall_command_cache_hits_total", "Calls answered from the request cache.", stream.CacheHit),
		total("seawall_command_slow_calls_total", "Attempts that took at least the slow-call threshold.", stream.Slow),
		total("seawall_command_shed_calls_total", "Calls short-circuited to limit load, with the circuit closed.", stream.Shed),
		total("seawall_command_limited_calls_total", "Calls rejected by the rate limit.", stream.Limited),
		total("seawall_command_local_errors_total", "Failures and timeouts that our own process caused.", stream.Local),
		total("seawall_command_overruns_total", "Attempts that held their caller well past the timeout.", stream.Overrun),
		total("seawall_command_batches_total", "Batches sent by a collapser.", stream.Batch),
		command.single(Gauge, "seawall_command_in_flight", "Calls in flight.",
			func(c *feed.Command) float64 { return float64(c.InFlight) }),
		command.single(Gauge, "seawall_command_concurrency_limit", "Most calls that may be in flight, as set or as adapted.",
			concurrencyLimit),
	}
}

func conditionFamilies() []Family {
	command := perCommand()
	levels := []string{string(feed.Idle), string(feed.Good), string(feed.Overruled), string(feed.Warning), string(feed.Down)}
	return []Family{
		command.split(Gauge, "seawall_command_condition", "1 for the condition that the dashboard shows, and 0 for the others.",
			"level", levels, func(c *feed.Command, i int) float64 { return oneIf(string(c.Condition.Level) == levels[i]) }),
		command.info("seawall_command_cause_info", "The commonest error behind a command's trouble, while it lasts.",
			"cause", func(c *feed.Command) string { return c.Condition.Cause }),
		command.info("seawall_replica_info", "The service that a command is a replica of.",
			"service", func(c *feed.Command) string { return c.ReplicaOf }),
		command.single(Gauge, "seawall_command_overrides", "Overrides in force.",
			func(c *feed.Command) float64 { return float64(len(c.Overrides)) }),
		command.single(Gauge, "seawall_window_lost_ratio", "Share of the window's calls that got no answer from the dependency, from 0 to 1.",
			func(c *feed.Command) float64 { return float64(c.Lost) / float64(max(c.Offered, 1)) }),
	}
}

func breakerFamilies() []Family {
	command := perCommand()
	var states []string
	for state := range breaker.State(breaker.NumStates) {
		states = append(states, state.String())
	}
	return []Family{
		command.split(Gauge, "seawall_breaker_state", "1 for the state that the breaker is in, and 0 for the others.",
			"state", states, func(c *feed.Command, i int) float64 { return oneIf(c.State == breaker.State(i)) }),
		command.split(Counter, "seawall_breaker_transitions_total", "Transitions, by the state entered.",
			"to", states, func(c *feed.Command, i int) float64 { return float64(c.Entered[i]) }),
		command.split(Counter, "seawall_breaker_probes_total", "Probes, by result.",
			"result", []string{"passed", "failed", "abandoned"}, func(c *feed.Command, i int) float64 {
				return float64([...]uint64{c.Probes.Passed, c.Probes.Failed, c.Probes.Abandoned}[i])
			}),
		total("seawall_breaker_would_refuse_total", "Attempts that the circuit would have refused, had it not been forced closed.", stream.WouldRefuse),
		total("seawall_breaker_would_refuse_errors_total", "Those of them that did fail or time out.", stream.WouldRefuseError),

		command.single(Gauge, "seawall_window_calls", "Successes and errors in the window that the breaker judges.",
			func(c *feed.Command) float64 { return float64(c.Calls) }),
		command.single(Gauge, "seawall_window_errors", "Errors in that window that count against the dependency.",
			func(c *feed.Command) float64 { return float64(c.Errors) }),
		command.single(Gauge, "seawall_window_error_ratio", "Errors as a share of the calls in that window, from 0 to 1.",
			func(c *feed.Command) float64 { return float64(c.Errors) / float64(max(c.Calls, 1)) }),
	}
}

// total counts one kind of event.
func total(name, help string, kind stream.Kind) Family {
	return perCommand().single(Counter, name, help, func(c *feed.Command) float64 { return float64(c.Total[kind.Index()]) })
}

// totals counts several, and tells them apart by a label.
func totals(name, help, label string, set stream.Kind) Family {
	kinds := slices.Collect(set.Each())
	var values []string
	for _, kind := range kinds {
		values = append(values, strings.TrimPrefix(kind.String(), "fallback_"))
	}
	return perCommand().split(Counter, name, help, label, values, func(c *feed.Command, i int) float64 {
		return float64(c.Total[kinds[i].Index()])
	})
}

func concurrencyLimit(c *feed.Command) float64 {
	limit := infiniteIfOff(c.MaxConcurrent)
	if c.Limit > 0 {
		return min(limit, float64(c.Limit))
	}
	return limit
}

func infiniteIfOff(limit int) float64 {
	if limit == seawall.Off {
		return math.Inf(1)
	}
	return float64(limit)
}
