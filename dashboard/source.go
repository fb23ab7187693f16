package dashboard

import "github.com/seawall-go/seawall/feed"

type (
	// A Source is what the feeds and the page show: an engine, or a [Fleet].
	Source = feed.Source
	// A Fleet is a source that merges many hosts. Its paths take ?cluster=NAME.
	Fleet = feed.Fleet
	// A Report is all that a source knows at one moment.
	Report = feed.Report
)

// Sample reports on a source now.
func Sample(source Source) *Report { return feed.Sample(source) }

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
