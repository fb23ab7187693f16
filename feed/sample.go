package feed

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// reportOf reports on an engine, given its statuses in order of name.
func reportOf(statuses []seawall.Status, stats seawall.Stats) *Report {
	r := &Report{Commands: make([]Command, len(statuses)), Details: make([]Detail, len(statuses))}
	r.Time, r.Dropped, r.Subscribers = time.Now().UnixMilli(), stats.Dropped, stats.Subscribers
	r.Reloads = Reloads{Applied: stats.Reloads.Applied, Refused: stats.Reloads.Refused, Last: unixMilli(stats.Reloads.Last)}
	if stats.Reloads.Err != nil {
		r.Reloads.Error = stats.Reloads.Err.Error()
	}

	bulkheads, collapsers := map[string]Bulkhead{}, map[string]Collapser{}
	for i := range statuses {
		s := &statuses[i]
		r.Commands[i], r.Details[i] = commandOf(s), detailOf(s)
		if s.Bulkhead.Shared {
			bulkheads[s.Bulkhead.Name] = bulkheads[s.Bulkhead.Name].with(s)
		}
		if s.Total.Of(stream.Batch) > 0 {
			name := cmp.Or(s.Settings.Collapser, s.Command)
			collapsers[name] = collapsers[name].with(name, s)
		}
	}
	setEvenShares(r.Commands, r.Time)
	r.Bulkheads, r.Collapsers = byName(bulkheads), byName(collapsers)
	return r
}

func commandOf(s *seawall.Status) Command {
	b, window := &s.Breaker, s.Settings.Window.Seconds()
	span := max(s.Span, min(s.Settings.Window/2, time.Second))              // one call in a new command's first instant is no rate
	attempts := s.Rolling.Of(stream.Outcomes|stream.Began) - s.StreamsEnded // a stream counts when it begins
	c := Command{
		Name: s.Command, Group: s.Settings.Group, Defined: unixMilli(s.Defined), ReplicaOf: s.Settings.ReplicaOf,
		RecentOffered: s.RecentCalls, RecentLost: s.RecentLost,
		TroubleSince: unixMilli(s.TroubleSince), Causes: causesOf(s.Causes), RateLimit: max(s.Settings.Rate, 0),
		FleetRate: max(s.Settings.FleetRate, 0), RateShare: s.RateShare,
		State: b.State, Since: unixMilli(b.Since), Reason: ReasonOf(b.Reason), NextProbe: unixMilli(b.NextProbe),
		Probes: Probes(b.Probes), Entered: b.Entered,
		Window: window, Calls: s.Calls, Errors: s.Errors, Slow: s.Slow,
		ErrorPercent: s.ErrorPercent(), ErrorThreshold: s.Settings.ErrorPercent,
		Rate: Brief(float64(attempts) / span.Seconds()), Rolling: Counts(s.Rolling), Total: Counts(s.Total),
		Latency: Describe(s.Latency), TotalLatency: s.TotalLatency,
		InFlight: s.InFlight, MaxInFlight: s.MaxInFlight, MaxConcurrent: s.Settings.MaxConcurrent, Limit: b.Limit,
		Collapsed: uint64(s.BatchSizes.Sum()), MinCalls: max(s.Settings.MinCalls, 0), LatencyWindow: s.Settings.LatencyWindow.Seconds(),
		Cause: s.Cause, CutOff: b.CutOff, Shed: s.Shed, TotalShed: s.TotalShed, Stuck: s.Stuck, Streams: s.Streams, StreamsEnded: s.StreamsEnded,
		MaxStreams: max(s.Settings.MaxStreams, 0), Drill: s.Settings.InjectErrors > 0 || s.Settings.InjectDelay > 0 || s.Rolling.Of(stream.Injected) > 0,
		UsualTail: Brief(s.UsualTail.Seconds()), Timeout: max(s.Settings.Timeout, 0).Seconds(),
	}
	for _, o := range s.Overrides {
		c.Overrides = append(c.Overrides, OverrideOf(o))
	}
	if !b.Trip.Time.IsZero() {
		c.Trip = new(transitionOf(b.Trip))
		for _, t := range b.Recent {
			if len(t.Causes) > 0 && !t.Time.Before(b.Trip.Time) {
				c.Cause = t.Causes[0].Text
			}
		}
	}
	if s.Settings.CountLocal != seawall.On {
		c.Excused = s.Rolling.Of(stream.Rejected | stream.Local)
	}
	if b.RampShare < 1 {
		c.RampShare = Brief(b.RampShare)
	}
	if s.Settings.Policy == seawall.Adaptive {
		c.ErrorThreshold, c.MinCalls = seawall.Off, 0
	}
	if b.State == breaker.Disabled && s.Settings.Role == seawall.Server && !slices.ContainsFunc(s.Overrides, setsMode) {
		c.NoCircuit, c.State, c.ErrorThreshold, c.MinCalls = true, breaker.Closed, seawall.Off, 0
	}
	if s.Bulkhead.Shared {
		c.Bulkhead = s.Bulkhead.Name
	} else {
		c.Queued = s.Bulkhead.Queued
	}
	c.Assess()
	return c
}

func setsMode(o seawall.Override) bool { return o.Config.Mode != 0 }

func detailOf(s *seawall.Status) Detail {
	d := Detail{Name: s.Command, Settings: Settings(s.Settings)}
	for _, t := range s.Breaker.Recent {
		d.Transitions = append(d.Transitions, transitionOf(t))
	}
	return d
}

func transitionOf(t breaker.Transition) Transition {
	return Transition{Time: unixMilli(t.Time), From: t.From, To: t.To, Reason: ReasonOf(t.Reason), Causes: causesOf(t.Causes), CutOff: t.CutOff}
}

func causesOf(causes []health.Cause) (records []Cause) {
	for _, c := range causes {
		records = append(records, Cause{Text: c.Text, Count: c.Count, First: unixMilli(c.First), Last: unixMilli(c.Last)})
	}
	return records
}

// ReasonOf gives a reason its phrase.
func ReasonOf(r breaker.Reason) Reason {
	return Reason{Cause: r.Cause, Text: r.String(), Count: r.Count, Of: r.Of, Threshold: r.Threshold}
}

// with adds one of the commands that share the bulkhead.
func (b Bulkhead) with(s *seawall.Status) Bulkhead {
	shared := s.Bulkhead
	b.Name, b.MaxConcurrent, b.Queue, b.InFlight, b.Queued = shared.Name, shared.MaxConcurrent, shared.Queue, shared.InFlight, shared.Queued
	b.MaxInFlight = max(b.MaxInFlight, s.MaxBulkheadInFlight, b.InFlight)
	b.Window = BlendWindows(b.Window, b.Executed, s.Settings.Window.Seconds(), s.Rolling.Of(stream.Executed))
	b.Executed += s.Rolling.Of(stream.Executed)
	b.Rejected += s.Rolling.Of(stream.Rejected)
	b.TotalExecuted += s.Total.Of(stream.Executed)
	return b
}

// with adds one of the commands that go by the collapser's name.
func (c Collapser) with(name string, s *seawall.Status) Collapser {
	var sizes bucket.Recorder
	sizes.Merge(c.Sizes.Histogram)
	sizes.Merge(s.BatchSizes)
	return Collapser{
		Name: name, Command: cmp.Or(c.Command, s.Command), Sizes: Describe(sizes.Histogram()),
		Calls:     c.Calls + uint64(s.BatchSizes.Sum()),
		Batches:   c.Batches + s.Rolling.Of(stream.Batch),
		CacheHits: c.CacheHits + s.Rolling.Of(stream.CacheHit),
		BatchSize: s.Settings.BatchSize, BatchDelay: s.Settings.BatchDelay.Seconds(), Cache: s.Settings.Cache == seawall.On,
	}
}

func byName[T any](records map[string]T) (sorted []T) {
	for _, name := range slices.Sorted(maps.Keys(records)) {
		sorted = append(sorted, records[name])
	}
	return sorted
}

func unixMilli(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
