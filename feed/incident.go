package feed

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/label"
)

// An Incident is a [health.Incident]. A fleet merges those of one command that overlap.
type Incident struct {
	// ID is Start and Command, joined by a hyphen.
	ID        string `json:"id"`
	Command   string `json:"command"`
	ReplicaOf string `json:"replica_of,omitempty"`
	Start     int64  `json:"start"`
	// End is 0 while it lasts.
	End   int64 `json:"end"`
	Minor bool  `json:"minor,omitempty"`
	Drill bool  `json:"drill,omitempty"`

	Cause     string  `json:"cause"`
	Causes    []Cause `json:"causes,omitempty"`
	Lost      uint64  `json:"lost"`
	Offered   uint64  `json:"offered"`
	Fallbacks uint64  `json:"fallbacks,omitempty"`

	Operations []string `json:"operations,omitempty"`
	// Replicas names those of the command's replicas that had an incident at the same time.
	Replicas []string `json:"replicas,omitempty"`
	// Hosts names the first few of a fleet's hosts that it reached, and HostCount counts them all.
	Hosts     []string `json:"hosts,omitempty"`
	HostCount int      `json:"host_count,omitempty"`

	Trips   int      `json:"trips,omitempty"`
	Actions []Action `json:"actions,omitempty"`
}

// An Action is a [health.Action]. In a fleet it names the host.
type Action struct {
	Time int64  `json:"time"`
	Text string `json:"text"`
	Host string `json:"host,omitempty"`
}

// Overlaps reports whether two incidents come within margin milliseconds of each other.
func (in *Incident) Overlaps(other *Incident, margin int64) bool {
	return (in.End == 0 || other.Start <= in.End+margin) && (other.End == 0 || in.Start <= other.End+margin)
}

// SortIncidents gives each incident its ID, and puts them in that order, which is oldest first.
func SortIncidents(incidents []Incident) {
	for i := range incidents {
		in := &incidents[i]
		in.ID = strconv.FormatInt(in.Start, 10) + "-" + in.Command
	}
	slices.SortFunc(incidents, func(a, b Incident) int { return cmp.Compare(a.ID, b.ID) })
}

func incidentsOf(list []health.Incident) []Incident {
	var records []Incident
	for _, in := range list {
		record := Incident{
			Command: in.Command, ReplicaOf: in.ReplicaOf, Start: unixMilli(in.Start), End: unixMilli(in.End), Minor: in.Minor, Drill: in.Drill,
			Cause: in.Cause, Causes: causesOf(in.Causes), Lost: in.Lost, Offered: in.Calls, Fallbacks: in.Fallbacks,
			Operations: in.Operations, Trips: in.Trips,
		}
		for _, a := range in.Actions {
			record.Actions = append(record.Actions, Action{Time: unixMilli(a.Time), Text: a.Text})
		}
		records = append(records, record)
	}
	SortIncidents(records)
	nameReplicas(records)
	return records
}

func nameReplicas(incidents []Incident) {
	byService := map[string][]*Incident{}
	for i := range incidents {
		if in := &incidents[i]; in.ReplicaOf != "" {
			byService[in.ReplicaOf] = append(byService[in.ReplicaOf], in)
		}
	}
	for i := range incidents {
		in := &incidents[i]
		for _, replica := range byService[in.Command] {
			if in.Overlaps(replica, 0) {
				in.Replicas = label.AddNames(in.Replicas, replica.Command)
			}
		}
	}
}
