package feed

import (
	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/health"
)

// A Source is what reports are made from: a [*seawall.Engine], or a [Fleet].
type Source interface {
	Stats() seawall.Stats
	// Done is closed when the source is, which ends its feeds.
	Done() <-chan struct{}
}

// A Fleet is a source that merges many hosts, as package fleet does.
type Fleet interface {
	Source
	// Report merges the hosts of a cluster or, given "", all of them. It is nil for an unknown cluster.
	Report(cluster string) *Report
}

// A HostLister is a [Fleet] that can list the hosts behind a merged command.
type HostLister interface {
	// Hosts describes each live host that has the command, worst first. A cluster of "" means all.
	Hosts(cluster, command string) []Host
}

// Sample reports on a source now. It panics if the source is neither a [Fleet] nor has an engine's Statuses method.
func Sample(source Source) *Report {
	if fleet, ok := source.(Fleet); ok {
		return fleet.Report("")
	}
	r := reportOf(source.(interface{ Statuses() []seawall.Status }).Statuses(), source.Stats())
	if engine, ok := source.(interface{ Incidents() []health.Incident }); ok {
		r.Incidents = incidentsOf(engine.Incidents())
	}
	return r
}
