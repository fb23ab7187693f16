package breaker

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/tracker"
)

// Incidents lists the last day's periods of trouble, newest first. They are recorded whether or not anyone
// asks, are brought up to date twice a second, and outlast their commands.
func (f *Feeds) Incidents() []health.Incident { return f.group.incidents.List(f.name, time.Now()) }

// NoteAction adds something that an operator did, such as "override set: timeout=2s", to the present
// incident, or to one that begins soon.
func (b *Breaker) NoteAction(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tracker.NoteAction(health.Action{Time: time.Now(), Text: text}, false)
}

// watchIncident runs on each of the group's ticks. b.mu is held.
func (b *Breaker) watchIncident(now time.Duration) {
	if b.stopped {
		return
	}
	circuit := tracker.Circuit{Refusing: b.last.To.Refusing(), ReplicaOf: b.rules.ReplicaOf}
	if b.rules.Load != nil {
		circuit.Load = b.rules.Load()
	}
	if b.tracker.Watch(now, circuit, &b.group.incidents) {
		b.tracker.NoteOperations(b.failingParts())
	}
}

// isProbe holds for the transitions that repeat throughout an outage.
func (t Transition) isProbe() bool {
	return t.Reason.Cause == SleepOver || t.Reason.Cause == ProbesFailed
}

// noteTransition tells the incident what the circuit did. b.mu is held.
func (b *Breaker) noteTransition(t Transition) {
	if t.isProbe() {
		return
	}
	text := "circuit " + strings.ReplaceAll(t.To.String(), "_", " ")
	if len(t.CutOff) > 0 {
		text += " for " + t.CutOff.String()
	}
	if t.Reason.Cause != ModeChanged {
		text += ": " + t.Reason.String()
	}
	if len(t.Causes) > 0 {
		text += " (" + t.Causes[0].Text + ")"
	}
	b.tracker.NoteAction(health.Action{Time: t.Time, Text: text}, t.To == Open)
}

// causesBehind lists the causes of the errors that a reason counts, and of no others. b.mu is held.
func (b *Breaker) causesBehind(now time.Time, why Reason) []health.Cause {
	switch {
	case why.Cause == ProbesFailed && b.probeCause != "": // its record has not been folded yet
		return []health.Cause{{Text: b.probeCause, Count: 1, First: now, Last: now}}
	case why.Cause == ProbesFailed, why.Cause == SlowRate, why.Cause == ModeChanged, why.Cause == FleetEvidence:
		return nil
	default:
		return b.tracker.CausesOfLast(why.Count)
	}
}

// logIncidents writes a line for each incident that has ended. No lock is held.
func (g *Group) logIncidents() {
	for _, in := range g.incidents.TakeFinished() {
		attrs := []slog.Attr{
			slog.String("command", in.Command), slog.Time("start", in.Start), slog.Duration("lasted", in.End.Sub(in.Start).Round(time.Millisecond)),
			slog.String("cause", in.Cause), slog.Uint64("lost", in.Lost), slog.Uint64("calls", in.Calls), slog.Int("trips", in.Trips),
		}
		if len(in.Operations) > 0 {
			attrs = append(attrs, slog.String("operations", strings.Join(in.Operations, ", ")))
		}
		if in.Drill {
			attrs = append(attrs, slog.Bool("drill", true))
		}
		g.log.LogAttrs(context.Background(), slog.LevelInfo, "seawall: incident ended", attrs...)
	}
}
