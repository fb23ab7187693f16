package seawallprom

import (
	"math"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

const (
	counter = dto.MetricType_COUNTER
	gauge   = dto.MetricType_GAUGE

	fallbacks = stream.FallbackSuccess | stream.FallbackFailure | stream.FallbackRejected | stream.FallbackMissing
)

func commandFamilies() []family {
	type status = feed.Command
	command := perCommand()
	var states []string
	for state := range breaker.State(breaker.NumStates) {
		states = append(states, state.String())
	}
	return []family{
		totals("seawall_command_calls_total", "Attempts that have ended, by outcome.", "outcome", stream.Outcomes),
		durations("seawall_command_duration_seconds", "Latency of attempts that ran to an answer or a deadline."),
		totals("seawall_command_fallbacks_total", "Calls that needed a fallback, by what came of it.", "result", fallbacks),
		total("seawall_command_retries_total", "Attempts after a call's first.", stream.Retry),
		total("seawall_command_cache_hits_total", "Calls answered from the request cache.", stream.CacheHit),
		total("seawall_command_slow_calls_total", "Attempts that took at least the slow-call threshold.", stream.Slow),
		total("seawall_command_shed_calls_total", "Calls short-circuited to limit load, with the circuit closed.", stream.Shed),
		total("seawall_command_batches_total", "Batches sent by a collapser.", stream.Batch),
		command.single(gauge, "seawall_command_in_flight", "Calls in flight.",
			func(s *status) float64 { return float64(s.InFlight) }),
		command.single(gauge, "seawall_command_concurrency_limit", "Most calls that may be in flight, as set or as adapted.",
			concurrencyLimit),

		command.split(gauge, "seawall_breaker_state", "1 for the state that the breaker is in, and 0 for the others.",
			split{"state", states}, func(s *status, i int) float64 { return oneIf(s.State == breaker.State(i)) }),
		command.split(counter, "seawall_breaker_transitions_total", "Transitions, by the state entered.",
			split{"to", states}, func(s *status, i int) float64 { return float64(s.Entered[i]) }),
		command.split(counter, "seawall_breaker_probes_total", "Probes, by result.",
			split{"result", []string{"passed", "failed", "abandoned"}}, func(s *status, i int) float64 {
				p := &s.Probes
				return float64([...]uint64{p.Passed, p.Failed, p.Abandoned}[i])
			}),

		command.single(gauge, "seawall_window_calls", "Successes and errors in the window that the breaker judges.",
			func(s *status) float64 { return float64(s.Calls) }),
		command.single(gauge, "seawall_window_errors", "Failures, timeouts and rejections in that window.",
			func(s *status) float64 { return float64(s.Errors) }),
		command.single(gauge, "seawall_window_error_ratio", "Errors as a share of the calls in that window, from 0 to 1.",
			func(s *status) float64 { return float64(s.Errors) / float64(max(s.Calls, 1)) }),
	}
}

func bulkheadFamilies() []family {
	type status = feed.Bulkhead
	bulkhead := perBulkhead()
	return []family{
		bulkhead.single(gauge, "seawall_bulkhead_in_flight", "Calls that hold a slot in a shared bulkhead.",
			func(b *status) float64 { return float64(b.InFlight) }),
		bulkhead.single(gauge, "seawall_bulkhead_queued", "Calls that wait for one.",
			func(b *status) float64 { return float64(b.Queued) }),
		bulkhead.single(gauge, "seawall_bulkhead_concurrency_limit", "Slots in a shared bulkhead.",
			func(b *status) float64 { return infiniteIfOff(b.MaxConcurrent) }),
	}
}

func engineFamilies() []family {
	engine := perSource()
	return []family{
		engine.single(gauge, "seawall_commands", "Commands that are defined.",
			func(s *overall) float64 { return float64(s.commands) }),
		engine.single(gauge, "seawall_subscribers", "Subscribers to the engine's feeds.",
			func(s *overall) float64 { return float64(s.subscribers) }),
		engine.single(counter, "seawall_events_dropped_total", "Values that subscribers missed because their queues were full.",
			func(s *overall) float64 { return float64(s.Dropped) }),
		engine.split(counter, "seawall_config_reloads_total", "Reloads of the settings, by result.",
			split{"result", []string{"applied", "refused"}}, func(s *overall, i int) float64 {
				return float64([...]uint64{s.Reloads.Applied, s.Reloads.Refused}[i])
			}),
		lastReload(),
	}
}

func fleetFamilies() []family {
	command, target := perCommand(), perTarget()
	return []family{
		perSource().single(gauge, "seawall_fleet_hosts", "Hosts that are reporting.",
			func(s *overall) float64 { return float64(s.Hosts) }),
		command.single(gauge, "seawall_fleet_command_hosts", "Hosts that report the command.",
			func(c *feed.Command) float64 { return float64(c.Hosts.Reporting) }),
		command.single(gauge, "seawall_fleet_command_open_hosts", "Hosts on which the command's circuit is refusing calls.",
			func(c *feed.Command) float64 { return float64(c.Hosts.Open) }),
		target.single(gauge, "seawall_fleet_target_up", "1 while the target is being read.",
			func(t *feed.Target) float64 { return oneIf(t.State == "up") }),
		target.split(counter, "seawall_fleet_skipped_total", "Records and connections that could not be used.",
			split{"reason", []string{"malformed", "oversized", "stalled", "repeated", "over_limit"}}, func(t *feed.Target, i int) float64 {
				s := &t.Skipped
				return float64([...]uint64{s.Malformed, s.Oversized, s.Stalled, s.Repeated, s.OverLimit}[i])
			}),
		lastReload(),
	}
}

func lastReload() family {
	return perSource().single(gauge, "seawall_config_last_reload_successful", "0 if the last reload was refused, on any host, and otherwise 1.",
		func(s *overall) float64 { return oneIf(s.Reloads.Error == "") })
}

// total counts one kind of event.
func total(name, help string, kind stream.Kind) family {
	return perCommand().single(counter, name, help, func(s *feed.Command) float64 { return float64(s.Total.Of(kind)) })
}

// totals counts several, and tells them apart by a label.
func totals(name, help, label string, set stream.Kind) family {
	kinds, by := slices.Collect(set.Each()), split{label: label}
	for _, kind := range kinds {
		by.values = append(by.values, strings.TrimPrefix(kind.String(), "fallback_"))
	}
	return perCommand().split(counter, name, help, by, func(s *feed.Command, i int) float64 {
		return float64(s.Total.Of(kinds[i]))
	})
}

func concurrencyLimit(s *feed.Command) float64 {
	limit := infiniteIfOff(s.MaxConcurrent)
	if s.Limit > 0 {
		return min(limit, float64(s.Limit))
	}
	return limit
}

func infiniteIfOff(limit int) float64 {
	if limit == seawall.Off {
		return math.Inf(1)
	}
	return float64(limit)
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
