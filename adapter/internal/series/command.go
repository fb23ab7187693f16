package series

import (
	"cmp"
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
		totals(attempts, "seawall_command_calls_total", "Attempts that have ended, by outcome.", "outcome", stream.Outcomes),
		// Lost calls have no counter, because it would fall each time that a retry or a late answer saved a call.
		command.single(Counter, calls, "seawall_command_offered_calls_total", "Calls that have ended, however many attempts each took.",
			func(c *feed.Command) float64 { return float64(bucket.Counts(c.Total).Calls()) }),
		command.family(Histogram, "s", "seawall_command_duration_seconds", "Latency of attempts that ran to an answer or a deadline.", "", 1,
			func(c *feed.Command, _ int, p *Point) (string, bool) {
				p.Latency = &c.TotalLatency
				return "", true
			}),
		totals(calls, "seawall_command_fallbacks_total", "Calls that needed a fallback, by what came of it.", "result", fallbacks),
		total(calls, "seawall_command_stale_answers_total", "Calls that got the last good answer.", stream.Stale),
		total(calls, "seawall_command_cache_hits_total", "Calls answered from the request cache.", stream.CacheHit),
		total(attempts, "seawall_command_retries_total", "Attempts that followed a failed one.", stream.Retry),
		total(attempts, "seawall_command_hedges_total", "Attempts that ran beside a slow one.", stream.Hedge),
		total("{request}", "seawall_command_resends_total", "Requests sent again within an attempt, because their connection had failed.", stream.Resent),
		total(attempts, "seawall_command_slow_calls_total", "Attempts that took at least the slow-call threshold.", stream.Slow),
		total(attempts, "seawall_command_late_answers_total", "Attempts that were counted as timeouts, and then got their answer.", stream.Late),
		total(attempts, "seawall_command_local_errors_total", "Failures and timeouts that our own process caused.", stream.Local),
		total(attempts, "seawall_command_overruns_total", "Attempts that held their caller well past the timeout.", stream.Overrun),
		total(attempts, "seawall_command_drill_calls_total", "Attempts that a drill chose to fail or delay.", stream.Injected),
		total("{batch}", "seawall_command_batches_total", "Batches sent by a collapser.", stream.Batch),
		total(streams, "seawall_command_streams_total", "Answers that began, and went on as streams.", stream.Began),
		total(streams, "seawall_command_broken_streams_total", "Streams that ended in a failure or a timeout.", stream.Broken),
	}
}

func loadFamilies() []Family {
	command := perCommand()
	var priorities []string
	for i := range stream.Priority(stream.NumPriorities) {
		priorities = append(priorities, (stream.PriorityLow + i).String())
	}
	return []Family{
		command.single(Sum, calls, "seawall_command_in_flight", "Calls in flight, whose answers have not begun.",
			func(c *feed.Command) float64 { return float64(c.InFlight) }),
		command.single(Sum, calls, "seawall_command_stuck_calls", "Calls in flight that have had no answer for far longer than usual.",
			func(c *feed.Command) float64 { return float64(c.Stuck) }),
		command.single(Sum, calls, "seawall_command_concurrency_limit", "Most calls that may be in flight, as set or as adapted.",
			concurrencyLimit),
		command.single(Sum, streams, "seawall_command_open_streams", "Answers that have begun and not ended.",
			func(c *feed.Command) float64 { return float64(c.Streams) }),
		command.single(Sum, streams, "seawall_command_stream_limit", "Most calls that may be in flight or streaming.",
			func(c *feed.Command) float64 { return infiniteIfOff(cmp.Or(c.MaxStreams, seawall.Off)) }),
		total(attempts, "seawall_command_shed_calls_total", "Calls short-circuited to limit load, with the circuit closed.", stream.Shed),
		total(attempts, "seawall_command_limited_calls_total", "Calls rejected by the rate limit.", stream.Limited),
		command.split(Counter, attempts, "seawall_command_shed_by_priority_total", "Attempts that were rejected or shed at any limit, by priority.",
			"priority", priorities, func(c *feed.Command, i int) float64 { return float64(c.TotalShed[i]) }),
	}
}

func conditionFamilies() []Family {
	command := perCommand()
	levels := []string{string(feed.Idle), string(feed.Good), string(feed.Overruled), string(feed.Warning), string(feed.Down)}
	return []Family{
		command.split(Sum, commands, "seawall_command_condition", "1 for the condition that the dashboard shows, and 0 for the others.",
			"level", levels, func(c *feed.Command, i int) float64 { return oneIf(string(c.Condition.Level) == levels[i]) }),
		command.info("seawall_command_cause_info", "The commonest error behind a command's trouble, while it lasts.",
			"cause", func(c *feed.Command) string { return c.Condition.Cause }),
		// The label is not "service", which the Prometheus Operator gives to every target.
		command.info("seawall_replica_info", "The service that a command is a replica of.",
			"replica_of", func(c *feed.Command) string { return c.ReplicaOf }),
		command.single(Sum, "{override}", "seawall_command_overrides", "Overrides in force.",
			func(c *feed.Command) float64 { return float64(len(c.Overrides)) }),
		command.single(Gauge, commands, "seawall_command_drill", "1 while a drill injects errors or delays, or has within the window.",
			func(c *feed.Command) float64 { return oneIf(c.Drill) }),
		command.single(Gauge, ratio, "seawall_window_lost_ratio", "Share of the window's calls that got no answer from the dependency, from 0 to 1.",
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
		command.split(Sum, commands, "seawall_breaker_state", "1 for the state that the breaker is in, and 0 for the others.",
			"state", states, func(c *feed.Command, i int) float64 { return oneIf(c.State == breaker.State(i)) }),
		// Operations and tenants are never labels, since they are unbounded and may be private.
		command.single(Gauge, commands, "seawall_breaker_partly_open", "1 while the circuit refuses only some operations or tenants.",
			func(c *feed.Command) float64 { return oneIf(c.State.Refusing() && len(c.CutOff) > 0) }),
		command.split(Counter, "{transition}", "seawall_breaker_transitions_total", "Transitions, by the state entered.",
			"to", states, func(c *feed.Command, i int) float64 { return float64(c.Entered[i]) }),
		command.split(Counter, "{probe}", "seawall_breaker_probes_total", "Probes, by result.",
			"result", []string{"passed", "failed", "abandoned"}, func(c *feed.Command, i int) float64 {
				return float64([...]uint64{c.Probes.Passed, c.Probes.Failed, c.Probes.Abandoned}[i])
			}),
		total(attempts, "seawall_breaker_would_refuse_total", "Attempts that the circuit would have refused, had it not been forced closed.", stream.WouldRefuse),
		total(attempts, "seawall_breaker_would_refuse_errors_total", "Those of them that did fail or time out.", stream.WouldRefuseError),

		command.single(Sum, attempts, "seawall_window_calls", "Successes and errors in the window that the breaker judges.",
			func(c *feed.Command) float64 { return float64(c.Calls) }),
		command.single(Sum, attempts, "seawall_window_errors", "Errors in that window that count against the dependency.",
			func(c *feed.Command) float64 { return float64(c.Errors) }),
		command.single(Gauge, ratio, "seawall_window_error_ratio", "Errors as a share of the calls in that window, from 0 to 1.",
			func(c *feed.Command) float64 { return float64(c.Errors) / float64(max(c.Calls, 1)) }),
	}
}

// total counts one kind of event.
func total(unit Unit, name, help string, kind stream.Kind) Family {
	return perCommand().single(Counter, unit, name, help, func(c *feed.Command) float64 { return float64(c.Total[kind.Index()]) })
}

// totals counts several, and tells them apart by a label.
func totals(unit Unit, name, help, label string, set stream.Kind) Family {
	kinds := slices.Collect(set.Each())
	var values []string
	for _, kind := range kinds {
		values = append(values, strings.TrimPrefix(kind.String(), "fallback_"))
	}
	return perCommand().split(Counter, unit, name, help, label, values, func(c *feed.Command, i int) float64 {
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
