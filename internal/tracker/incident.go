package tracker

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

const (
	// Losses too thin to be trouble are a minor incident once minorLost calls have been lost, at minorPercent
	// of the calls or more. Less than that is noise.
	minorPercent = 3
	minorLost    = 20
	// A burst of losses is trouble at once, before it weighs much in the window.
	burstPercent = 20
	burstLost    = 3
	// An incident is shown as over after this long without trouble, or sooner if the window has forgotten it.
	incidentQuiet = 10 * time.Second
)

// lossKinds are the outcomes of attempts that got no answer.
const lossKinds = stream.Errors | stream.Canceled | stream.ShortCircuited

// A period is what has happened since a lost call. It is either an incident, or may become part of one.
type period struct {
	start, last time.Duration // of the first and the last trouble
	counts      bucket.Counts
	causes      causes
	trips       int
	symptom     string // what was wrong, apart from errors
}

func (p *period) merge(later *period) {
	p.last, p.symptom = max(p.last, later.last), cmp.Or(p.symptom, later.symptom)
	p.counts.Merge(&later.counts)
	p.trips += later.trips
	for _, c := range later.causes {
		p.causes.add(c)
	}
}

// An incident is one that can still grow.
type incident struct {
	period
	minor      bool
	operations []string
	entry      *logEntry
}

// incidents is a command's part of the record. It holds no memory while no call is lost.
type incidents struct {
	open *incident
	// pending is the time since the incident's last trouble or, with no incident, since a lost call. It joins
	// the incident if Watch finds trouble.
	pending *period
	kinds   stream.Kind // of the records since the last Watch
	// actions go back to the start of the incident. Between incidents they are the latest, since
	// what an operator did may be why the next begins.
	actions []health.Action
}

// noteLoss takes a record of an attempt that the circuit let through, and that got no answer.
func (t *Tracker) noteLoss(r *stream.Record) {
	began := r.At
	if !r.Streamed {
		began -= r.Latency // a hang dates from its first call, and not from its first timeout
	}
	p := t.pendingFrom(began)
	if p.last = max(p.last, r.At); r.Cause != "" {
		c := cause{text: r.Cause, count: 1, first: r.At, last: r.At}
		p.causes.add(c)
		c.blamed = r.Blamed()
		t.causes.At(t.now).add(c)
	}
}

// noteRefusals takes the first of a run of records that the circuit refused.
func (t *Tracker) noteRefusals(r *stream.Record) {
	p := t.pendingFrom(r.At)
	p.last, p.symptom = max(p.last, r.At), r.Cause
}

func (t *Tracker) pendingFrom(start time.Duration) *period {
	if t.incidents.pending == nil {
		t.incidents.pending = &period{start: start}
	}
	t.incidents.pending.start = min(t.incidents.pending.start, start)
	return t.incidents.pending
}

// NoteAction records what the circuit or an operator has done. A trip is the start of an outage.
func (t *Tracker) NoteAction(action health.Action, trip bool) {
	in := &t.incidents
	if len(in.actions) == limit.IncidentActions {
		in.actions = slices.Delete(in.actions, limit.IncidentActions/2, limit.IncidentActions/2+1)
	}
	in.actions = append(in.actions, action)
	if trip {
		t.pendingFrom(action.Time.Sub(t.epoch)).trips++
	}
}

// NoteOperations adds to the operations of the present incident, if there is one.
func (t *Tracker) NoteOperations(names []string) {
	if open := t.incidents.open; open != nil {
		open.operations = label.AddNames(open.operations, names...)
	}
}

// A Circuit is what Watch needs to know beside the records.
type Circuit struct {
	health.Load
	Refusing  bool
	ReplicaOf string
}

// Watch looks for a hang, and keeps the command's incident up to date in log. Call it about twice a second,
// with every record folded. It reports whether the command is in trouble.
func (t *Tracker) Watch(now time.Duration, circuit Circuit, log *IncidentLog) (trouble bool) {
	t.hang.look(now, circuit.InFlight-circuit.Parked, &t.usual)
	in := &t.incidents
	if in.open == nil && in.pending == nil && in.actions == nil && in.kinds&^(stream.Success|stream.Began) == 0 && t.hang.stuck == 0 {
		return false
	}
	t.advance(now)
	trouble, minor := t.findTrouble(circuit)
	in.kinds = 0
	if trouble && in.open != nil && in.open.minor && now-in.open.start > health.IncidentGap {
		t.closeIncident(log) // or long noise would date an outage
	}
	switch {
	case trouble, minor && (in.open == nil && in.pending.counts.Lost() >= minorLost || in.open != nil && in.open.minor):
		if in.open == nil {
			in.open = &incident{period: period{start: in.pending.start}, minor: true, entry: new(logEntry)}
		}
		in.open.merge(in.pending)
		in.open.minor, in.pending = in.open.minor && !trouble, &period{start: math.MaxInt64}
	case in.open == nil:
		if p := in.pending; p != nil && (now-p.last >= health.IncidentGap || !lostAtLeast(p.counts, p.counts.Calls(), minorPercent)) {
			in.pending = nil
		}
		if n := len(in.actions); n > 0 && t.epoch.Add(now).Sub(in.actions[n-1].Time) > health.IncidentGap {
			in.actions = nil
		}
		return false
	}
	log.put(in.open.entry, t.describeIncident(circuit.ReplicaOf))
	if now-in.open.last >= health.IncidentGap {
		t.closeIncident(log)
		in.pending = nil
	}
	return trouble
}

// findTrouble judges the time since the last Watch. If it finds trouble or minor losses, there is a pending period.
func (t *Tracker) findTrouble(circuit Circuit) (trouble, minor bool) {
	in := &t.incidents
	lasting := func(since time.Duration, symptom string) {
		p := t.pendingFrom(since)
		trouble, p.last, p.symptom = true, t.now, cmp.Or(p.symptom, symptom)
	}
	switch {
	case circuit.Refusing, in.pending != nil && in.pending.trips > 0: // it may have closed again already
		lasting(t.now, "circuit open")
	case t.hang.stuck >= manyStuck && t.usual.count > 0:
		lasting(t.hang.since, "no answer")
	case in.kinds.Has(stream.Slow) && 100*t.tally.Slow >= health.WarningPercent*t.tally.Calls:
		lasting(t.now, "slow calls")
	case in.kinds.Has(stream.BadRequest) && t.rolling.MostlyBadRequests():
		lasting(t.now, "bad requests")
	}
	if in.pending == nil || !in.kinds.Has(lossKinds) {
		return trouble, false
	}
	recent, recentCalls := t.recent(circuit.Streams)
	calls := health.Offered(t.rolling, t.streamsEnded(), circuit.Streams)
	trouble = trouble || lostAtLeast(t.rolling, calls, health.WarningPercent) ||
		recent.Lost() >= burstLost && lostAtLeast(recent, recentCalls, burstPercent)
	return trouble, lostAtLeast(t.rolling, calls, minorPercent)
}

func lostAtLeast(counts bucket.Counts, calls, percent uint64) bool {
	lost := counts.Lost()
	return lost > 0 && 100*lost >= percent*calls
}

// EndIncident ends the present incident, if there is one, as when its command is removed.
func (t *Tracker) EndIncident(log *IncidentLog) {
	if t.incidents.open != nil {
		t.closeIncident(log)
	}
}

func (t *Tracker) closeIncident(log *IncidentLog) {
	in := &t.incidents
	end := t.epoch.Add(in.open.last)
	log.finish(in.open.entry, end)
	in.open = nil
	in.actions = slices.DeleteFunc(in.actions, func(a health.Action) bool { return !a.Time.After(end) })
}

func (t *Tracker) describeIncident(replicaOf string) health.Incident {
	in, open := &t.incidents, t.incidents.open
	is := health.Incident{
		Command: t.name, ReplicaOf: replicaOf, Start: t.epoch.Add(open.start), Minor: open.minor, Drill: open.counts.Of(stream.Injected) > 0,
		Calls: open.counts.Calls(), Lost: open.counts.Lost(), Fallbacks: open.counts.Of(stream.FallbackSuccess),
		Cause: open.symptom, Causes: open.causes.sorted(earliestFirst).export(t.epoch),
		Operations: slices.Clone(open.operations), Trips: open.trips, Actions: slices.Clone(in.actions),
	}
	withLater := open.counts
	withLater.Merge(&in.pending.counts)
	is.Lost = min(is.Lost, withLater.Lost()) // a retry may have saved a call since
	if t.now-open.last >= min(incidentQuiet, t.length) {
		is.End = t.epoch.Add(open.last)
	}
	if is.Lost > 0 {
		is.Cause = cmp.Or(is.Cause, "lost calls")
	}
	// A stray error does not explain a circuit that was forced open.
	if len(open.causes) > 0 && (is.Lost > 0 || open.trips > 0) {
		if most := slices.MinFunc(open.causes, commonestFirst); open.trips > 0 || open.symptom == "" || 100*most.count >= health.WarningPercent*is.Lost {
			is.Cause = most.text
		}
	}
	return is
}
