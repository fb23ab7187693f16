package dashboard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/health"
)

// How many incidents a page gets, unless it asks for all.
const (
	latestIncidents     = 8
	commandIncidents    = 5
	concurrentIncidents = 30
)

// pageIncidents are those that one page shows. Only the chosen one is whole.
type pageIncidents struct {
	Count  int             `json:"count"`
	Latest []feed.Incident `json:"latest,omitempty"` // newest first
	Chosen *feed.Incident  `json:"chosen,omitempty"`
	// Related are those at the same time as the chosen one, oldest first, or else the open command's, newest first.
	Related []feed.Incident `json:"related,omitempty"`
}

func incidentsFor(incidents []feed.Incident, q pageQuery) pageIncidents {
	p := pageIncidents{Count: len(incidents), Chosen: findIncident(incidents, q.incident)}
	for _, in := range slices.Backward(incidents) {
		in.Causes, in.Actions = nil, nil
		if q.allIncidents || len(p.Latest) < latestIncidents {
			p.Latest = append(p.Latest, in)
		}
		if p.Chosen != nil && in.Overlaps(p.Chosen, health.IncidentGap.Milliseconds()) ||
			q.incident == "" && in.Command == q.open && len(p.Related) < commandIncidents {
			p.Related = append(p.Related, in)
		}
	}
	if p.Chosen != nil {
		distance := func(in feed.Incident) int64 { return max(in.Start-p.Chosen.Start, p.Chosen.Start-in.Start) }
		slices.SortStableFunc(p.Related, func(a, b feed.Incident) int { return cmp.Compare(distance(a), distance(b)) })
		p.Related = p.Related[:min(len(p.Related), concurrentIncidents)]
		feed.SortIncidents(p.Related)
	}
	return p
}

// findIncident also finds the incident that has taken the ID's place, since a fleet's starts earlier
// whenever a host reports an earlier part of it.
func findIncident(incidents []feed.Incident, id string) *feed.Incident {
	start, command, _ := strings.Cut(id, "-")
	at, _ := strconv.ParseInt(start, 10, 64) // no incident is at 0
	for i := range slices.Backward(incidents) {
		if in := &incidents[i]; in.Command == command && in.Overlaps(&feed.Incident{Start: at, End: max(at, 1)}, 0) {
			return in
		}
	}
	return nil
}
