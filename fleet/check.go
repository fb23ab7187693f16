package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

// maxNumber is above any true count, and low enough that a whole fleet's add up without overflow.
const maxNumber = 1 << 48

var errOversized = fmt.Errorf("a record is over the limit of %d bytes or %d objects", limit.FleetRecordBytes, limit.FleetRecordObjects)

// decode refuses text that is not UTF-8, since mending it could make two names one. The library is
// there for speed: encoding/json alone would need more than a core for 50,000 records a second.
func decode(data []byte, record any) error {
	if len(data) > limit.FleetRecordBytes || bytes.Count(data, []byte("{")) > limit.FleetRecordObjects {
		return errOversized
	}
	if !utf8.Valid(data) {
		return errors.New("not UTF-8")
	}
	return json.Unmarshal(data, record)
}

// keepValid drops the records that no host could truly have sent, so that one host cannot spoil the sums of
// all, and returns how many there were. It trims the rest to size.
func keepValid(r *feed.Report) (dropped uint64) {
	before := len(r.Commands) + len(r.Details) + len(r.Bulkheads) + len(r.Collapsers) + len(r.Incidents)
	r.Commands, r.Details = keep(r.Commands, validCommand), keep(r.Details, validDetail)
	r.Bulkheads, r.Collapsers = keep(r.Bulkheads, validBulkhead), keep(r.Collapsers, validCollapser)
	r.Incidents = keep(r.Incidents, validIncident)
	r.Reloads.Error, r.TargetsError, r.Hosts, r.Clusters = clip(r.Reloads.Error), clip(r.TargetsError), min(max(r.Hosts, 0), limit.MaxCount), nil
	for i := range r.Targets {
		clipTarget(&r.Targets[i])
	}
	return uint64(before - len(r.Commands) - len(r.Details) - len(r.Bulkheads) - len(r.Collapsers) - len(r.Incidents))
}

func keep[T any](records []T, valid func(*T) bool) []T {
	kept := records[:0]
	for i := range records {
		if valid(&records[i]) {
			kept = append(kept, records[i])
		}
	}
	return kept
}

func validCommand(c *feed.Command) bool {
	clipReason(&c.Reason)
	if c.Trip != nil {
		clipTransition(c.Trip)
	}
	c.Causes, c.Overrides = clipCauses(c.Causes), keep(firstOf(c.Overrides, maxOverrides), validOverride)
	c.Cause, c.CutOff = clip(c.Cause), clipNames(c.CutOff)
	return inRange(c.Stuck, c.Streams, c.MaxStreams) && inRange(c.StreamsEnded, c.EvenShare) && inRange(c.UsualTail, c.Timeout) &&
		inRange(c.Shed[:]...) && inRange(c.TotalShed[:]...) &&
		isLabel(c.ReplicaOf) && inRange(c.RecentOffered, c.RecentLost) && inRange(c.RateLimit, c.FleetRate, c.RateShare, max(c.LatencyWindow, 0)) &&
		isName(c.Name) && isLabel(c.Group) && isLabel(c.Bulkhead) && isWindow(c.Window) && c.Errors <= c.Calls &&
		inRange(c.Calls, c.Errors, c.Slow) && inRange(c.Rate, c.RampShare) && inRange(c.InFlight, c.MaxInFlight, c.Queued, c.Limit) &&
		areLimits(c.MaxConcurrent, c.ErrorThreshold) && inRange(c.Rolling[:]...) && inRange(c.Total[:]...) && inRange(c.Entered[:]...) &&
		inRange(c.Excused, c.Collapsed, c.Probes.Passed, c.Probes.Failed, c.Probes.Abandoned, c.TotalLatency.Count()) &&
		validDistribution(&c.Latency) && (c.Hosts == nil || validHosts(c.Hosts))
}

func validOverride(o *feed.Override) bool {
	const maxSettings = 64 // more than there are
	clipAll(&o.Note, &o.Host)
	for key, text := range o.Settings {
		if !isName(key) || !isLabel(text) {
			return false
		}
	}
	return isLabel(o.Command) && len(o.Settings) <= maxSettings
}

func validHosts(h *feed.Hosts) bool {
	countStates(h)
	h.Odd = changed(firstOf(h.Odd, maxOddHosts), clipHost)
	if h.Worst != nil {
		clipHost(h.Worst)
	}
	return inRange(h.States[:]...) && h.Reporting > 0 && h.Reporting <= limit.MaxCount
}

func validDetail(d *feed.Detail) bool {
	d.Transitions = slices.Clone(newest(d.Transitions))
	for i := range d.Transitions {
		clipTransition(&d.Transitions[i])
	}
	return isName(d.Name) && isLabel(d.Settings.Group) && isLabel(d.Settings.Bulkhead) && isLabel(d.Settings.Collapser) &&
		isLabel(d.Settings.ReplicaOf)
}

func validBulkhead(b *feed.Bulkhead) bool {
	return isName(b.Name) && isWindow(b.Window) && areLimits(b.MaxConcurrent, b.Queue) &&
		inRange(b.InFlight, b.MaxInFlight, b.Queued, b.Hosts) && inRange(b.Executed, b.Rejected, b.TotalExecuted)
}

func validCollapser(c *feed.Collapser) bool {
	return isName(c.Name) && isLabel(c.Command) && areLimits(c.BatchSize) && inRange(c.BatchDelay) && inRange(c.Hosts) &&
		inRange(c.Calls, c.Batches, c.CacheHits) && validDistribution(&c.Sizes)
}

func validIncident(in *feed.Incident) bool {
	clipAll(&in.ID, &in.Cause)
	in.Causes, in.Operations, in.Replicas, in.Hosts = clipCauses(in.Causes), clipNames(in.Operations), clipNames(in.Replicas), clipNames(in.Hosts)
	in.Actions = changed(firstOf(in.Actions, limit.IncidentActions), func(a *feed.Action) { clipAll(&a.Text, &a.Host) })
	return isName(in.Command) && isLabel(in.ReplicaOf) && in.Start > 0 && inRange(in.Start, in.End) && (in.End == 0 || in.End >= in.Start) &&
		inRange(in.Lost, in.Offered, in.Fallbacks) && inRange(in.Trips, in.HostCount)
}

func validDistribution(d *feed.Distribution) bool {
	return inRange(d.Mean, d.Min, d.P25, d.P50, d.P75, d.P90, d.P95, d.P99, d.P995, d.Max) && inRange(d.Histogram.Count())
}

func clipTransition(t *feed.Transition) {
	t.Host, t.Causes, t.CutOff = clip(t.Host), clipCauses(t.Causes), clipNames(t.CutOff)
	clipReason(&t.Reason)
}

func clipCauses(causes []feed.Cause) []feed.Cause {
	causes = firstOf(causes, maxCauses)
	for i := range causes {
		c := &causes[i]
		c.Text, c.Count = clip(c.Text), min(c.Count, maxNumber)
	}
	return causes
}

func clipHost(h *feed.Host) {
	is := &h.Condition
	clipAll(&h.Host, &h.Why, (*string)(&is.Level), &is.Problem, &is.What, &is.Why, &is.Cause)
}

func clipTarget(t *feed.Target) {
	clipAll(&t.Name, &t.Cluster, &t.Kind, &t.Error, &t.ReloadError, &t.Via)
	t.Failing = changed(firstOf(t.Failing, maxFailing), func(name *string) { clipAll(name) })
}

func clipNames(names []string) []string {
	return changed(firstOf(names, limit.IncidentNames), func(name *string) { clipAll(name) })
}

func clipAll(texts ...*string) {
	for _, text := range texts {
		*text = clip(*text)
	}
}

func clipReason(r *feed.Reason) {
	if r.Text = clip(r.Text); len(r.Cause) > limit.NameBytes {
		r.Cause = ""
	}
}

func inRange[N int | int64 | uint64 | float64](values ...N) bool {
	for _, v := range values {
		if !(v >= 0 && float64(v) <= maxNumber) {
			return false
		}
	}
	return true
}

func areLimits(values ...int) bool {
	return !slices.ContainsFunc(values, func(v int) bool { return v != seawall.Off && !inRange(v) })
}

func isWindow(seconds float64) bool {
	return seconds >= limit.MinBucket.Seconds() && seconds <= limit.MaxDuration.Seconds()
}

func isName(text string) bool { return text != "" && isLabel(text) }

func isLabel(text string) bool {
	return len(text) <= limit.NameBytes && !strings.ContainsFunc(text, unicode.IsControl)
}
