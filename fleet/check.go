package fleet

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

// most is above any true count, and low enough that a whole fleet's add up without overflow.
const most = 1 << 48

// decode refuses text that is not UTF-8, since mending it could make two names one. The library is
// there for speed: encoding/json alone would need more than a core for 50,000 records a second.
func decode(data []byte, record any) error {
	if !utf8.Valid(data) {
		return errors.New("not UTF-8")
	}
	return json.Unmarshal(data, record)
}

// keepSound drops the records that no host could truly have sent, so that one host cannot spoil the sums of
// all, and returns how many there were. It trims the rest to size.
func keepSound(r *feed.Report) (dropped uint64) {
	before := len(r.Commands) + len(r.Details) + len(r.Bulkheads) + len(r.Collapsers)
	r.Commands, r.Details = keep(r.Commands, soundCommand), keep(r.Details, soundDetail)
	r.Bulkheads, r.Collapsers = keep(r.Bulkheads, soundBulkhead), keep(r.Collapsers, soundCollapser)
	r.Reloads.Error, r.Hosts, r.Clusters, r.Targets = clip(r.Reloads.Error), min(max(r.Hosts, 0), limit.MaxCount), nil, nil
	return uint64(before - len(r.Commands) - len(r.Details) - len(r.Bulkheads) - len(r.Collapsers))
}

func keep[T any](records []T, sound func(*T) bool) []T {
	kept := records[:0]
	for i := range records {
		if sound(&records[i]) {
			kept = append(kept, records[i])
		}
	}
	return kept
}

func soundCommand(c *feed.Command) bool {
	clipReason(&c.Reason)
	if c.Trip != nil {
		clipTransition(c.Trip)
	}
	return isName(c.Name) && isLabel(c.Group) && isLabel(c.Bulkhead) && isWindow(c.Window) && c.Errors <= c.Calls &&
		inRange(c.Calls, c.Errors, c.Slow) && inRange(c.Rate, c.RampShare) && inRange(c.InFlight, c.MaxInFlight, c.Queued, c.Limit) &&
		areLimits(c.MaxConcurrent, c.ErrorThreshold) && inRange(c.Rolling[:]...) && inRange(c.Total[:]...) && inRange(c.Entered[:]...) &&
		inRange(c.Collapsed, c.Probes.Passed, c.Probes.Failed, c.Probes.Abandoned, c.TotalLatency.Count()) &&
		soundDistribution(&c.Latency) && (c.Hosts == nil || soundHosts(c.Hosts))
}

func soundHosts(h *feed.Hosts) bool {
	countStates(h)
	h.Odd = slices.Clone(h.Odd[:min(len(h.Odd), maxOddHosts)])
	for i := range h.Odd {
		h.Odd[i].Host, h.Odd[i].Why = clip(h.Odd[i].Host), clip(h.Odd[i].Why)
	}
	return inRange(h.States[:]...) && h.Reporting > 0 && h.Reporting <= limit.MaxCount
}

func soundDetail(d *feed.Detail) bool {
	d.Transitions = slices.Clone(newest(d.Transitions))
	for i := range d.Transitions {
		clipTransition(&d.Transitions[i])
	}
	return isName(d.Name) && isLabel(d.Settings.Group) && isLabel(d.Settings.Bulkhead) && isLabel(d.Settings.Collapser)
}

func soundBulkhead(b *feed.Bulkhead) bool {
	return isName(b.Name) && isWindow(b.Window) && areLimits(b.MaxConcurrent, b.Queue) &&
		inRange(b.InFlight, b.MaxInFlight, b.Queued, b.Hosts) && inRange(b.Executed, b.Rejected, b.TotalExecuted)
}

func soundCollapser(c *feed.Collapser) bool {
	return isName(c.Name) && isLabel(c.Command) && areLimits(c.BatchSize) && inRange(c.BatchDelay) && inRange(c.Hosts) &&
		inRange(c.Calls, c.Batches, c.CacheHits) && soundDistribution(&c.Sizes)
}

func soundDistribution(d *feed.Distribution) bool {
	return inRange(d.Mean, d.Min, d.P25, d.P50, d.P75, d.P90, d.P95, d.P99, d.P995, d.Max) && inRange(d.Histogram.Count())
}

func clipTransition(t *feed.Transition) {
	t.Host = clip(t.Host)
	clipReason(&t.Reason)
}

func clipReason(r *feed.Reason) {
	if r.Text = clip(r.Text); len(r.Cause) > limit.NameBytes {
		r.Cause = ""
	}
}

func inRange[N int | int64 | uint64 | float64](values ...N) bool {
	for _, v := range values {
		if !(v >= 0 && float64(v) <= most) {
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
