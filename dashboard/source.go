package dashboard

import (
	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
)

// A Source is what the feeds and the page show: a [*seawall.Engine], or a [Fleet].
type Source interface {
	// Statuses describes every command, in order of name.
	Statuses() []seawall.Status
	Stats() seawall.Stats
	// Done is closed when the source is, which ends its feeds.
	Done() <-chan struct{}
}

// A Fleet is a source that merges many hosts, as package fleet does. Its feeds take ?cluster=NAME.
type Fleet interface {
	Source
	// Report merges the hosts of a cluster or, given "", all of them. It is nil for an unknown cluster.
	Report(cluster string) *Report
}

// A Report is all that a source knows at one moment: the fields of the native feed's tick, and the lists
// Commands, Details, Bulkheads, Collapsers and Targets, each in order of name. It is the feed's JSON, which
// docs/feeds.md describes field by field. A report is shared, and must not be changed.
type Report = feed.Report

// Sample reports on a source now.
func Sample(source Source) *Report {
	if fleet, ok := source.(Fleet); ok {
		return fleet.Report("")
	}
	return feed.ReportOf(source.Statuses(), source.Stats())
}

// sampleCluster gives an empty report for a cluster that has gone.
func sampleCluster(source Source, cluster string) *Report {
	if cluster == "" {
		return Sample(source)
	}
	if r := source.(Fleet).Report(cluster); r != nil {
		return r
	}
	all := Sample(source)
	return &Report{Tick: feed.Tick{Time: all.Time, Clusters: all.Clusters}}
}
