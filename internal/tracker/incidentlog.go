package tracker

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/limit"
)

// An IncidentLog keeps the incidents of many commands, and outlasts the commands. The zero value is empty.
// It is safe for concurrent use, and takes no other lock.
type IncidentLog struct {
	mu       sync.Mutex
	entries  []*logEntry // oldest first
	finished []health.Incident
}

type logEntry struct{ health.Incident }

// harmless holds if retries saved every call, and nothing else was wrong.
func (e *logEntry) harmless() bool { return e.Cause == "" }

// put sets an entry's incident, and adds the entry if it is new. A full log drops the one in its older
// half that lost the fewest calls, so that many small incidents cannot push out a large one.
func (l *IncidentLog) put(entry *logEntry, incident health.Incident) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entry.Command == "" {
		if len(l.entries) == limit.Incidents {
			least := slices.MinFunc(l.entries[:limit.Incidents/2], func(a, b *logEntry) int { return cmp.Compare(a.Lost, b.Lost) })
			l.entries = slices.DeleteFunc(l.entries, func(e *logEntry) bool { return e == least })
		}
		l.entries = append(l.entries, entry)
	}
	entry.Incident = incident
}

func (l *IncidentLog) finish(entry *logEntry, end time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.End = end
	if entry.harmless() {
		l.entries = slices.DeleteFunc(l.entries, func(e *logEntry) bool { return e == entry })
	} else {
		l.finished = append(l.finished, entry.Incident)
	}
}

// TakeFinished returns the incidents that have ended for good since it was last called.
func (l *IncidentLog) TakeFinished() []health.Incident {
	l.mu.Lock()
	defer l.mu.Unlock()
	finished := l.finished
	l.finished = nil
	return finished
}

// List returns the incidents of the named command or, given "", of all, newest first.
func (l *IncidentLog) List(command string, now time.Time) (list []health.Incident) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = slices.DeleteFunc(l.entries, func(e *logEntry) bool { return !e.End.IsZero() && now.Sub(e.End) > limit.IncidentAge })
	for _, e := range l.entries {
		if (command == "" || e.Command == command) && !e.harmless() {
			list = append(list, e.Incident)
		}
	}
	slices.SortStableFunc(list, func(a, b health.Incident) int { return b.Start.Compare(a.Start) })
	return list
}
