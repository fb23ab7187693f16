package series

import "github.com/seawall-go/seawall/feed"

func bulkheadFamilies() []Family {
	bulkhead := perBulkhead()
	return []Family{
		bulkhead.single(Sum, calls, "seawall_bulkhead_in_flight", "Calls that hold a slot in a shared bulkhead.",
			func(b *feed.Bulkhead) float64 { return float64(b.InFlight) }),
		bulkhead.single(Sum, calls, "seawall_bulkhead_queued", "Calls that wait for one.",
			func(b *feed.Bulkhead) float64 { return float64(b.Queued) }),
		bulkhead.single(Sum, calls, "seawall_bulkhead_concurrency_limit", "Slots in a shared bulkhead.",
			func(b *feed.Bulkhead) float64 { return infiniteIfOff(b.MaxConcurrent) }),
	}
}

func engineFamilies() []Family {
	engine := perSource()
	return []Family{
		engine.single(Sum, commands, "seawall_commands", "Commands that are defined.",
			func(r *feed.Report) float64 { return float64(len(r.Commands)) }),
		engine.single(Sum, "{subscriber}", "seawall_subscribers", "Subscribers to the engine's feeds.",
			func(r *feed.Report) float64 { return float64(r.Subscribers) }),
		engine.single(Counter, "{event}", "seawall_events_dropped_total", "Values that subscribers missed because their queues were full.",
			func(r *feed.Report) float64 { return float64(r.Dropped) }),
		engine.split(Counter, "{reload}", "seawall_config_reloads_total", "Reloads of the settings, by result.",
			"result", []string{"applied", "refused"}, func(r *feed.Report, i int) float64 {
				return float64([...]uint64{r.Reloads.Applied, r.Reloads.Refused}[i])
			}),
		lastReload(),
	}
}

func fleetFamilies() []Family {
	command, target := perCommand(), perTarget()
	return []Family{
		perSource().single(Sum, hosts, "seawall_fleet_hosts", "Hosts that are reporting.",
			func(r *feed.Report) float64 { return float64(r.Hosts) }),
		command.single(Sum, hosts, "seawall_fleet_command_hosts", "Hosts that report the command.",
			func(c *feed.Command) float64 { return float64(c.Hosts.Reporting) }),
		command.single(Sum, hosts, "seawall_fleet_command_open_hosts", "Hosts on which the command's circuit is refusing calls.",
			func(c *feed.Command) float64 { return float64(c.Hosts.Open) }),
		target.single(Gauge, "{target}", "seawall_fleet_target_up", "1 while the target is being read.",
			func(t *feed.Target) float64 { return oneIf(t.State == "up") }),
		target.split(Counter, "{record}", "seawall_fleet_skipped_total", "Records and connections that could not be used.",
			"reason", []string{"malformed", "oversized", "stalled", "repeated", "over_limit", "dropped"}, func(t *feed.Target, i int) float64 {
				s := &t.Skipped
				return float64([...]uint64{s.Malformed, s.Oversized, s.Stalled, s.Repeated, s.OverLimit, s.Dropped}[i])
			}),
		lastReload(),
	}
}

func lastReload() Family {
	return perSource().single(Gauge, "{reload}", "seawall_config_last_reload_successful", "0 if the last reload was refused, on any host, and otherwise 1.",
		func(r *feed.Report) float64 { return oneIf(r.Reloads.Error == "") })
}
