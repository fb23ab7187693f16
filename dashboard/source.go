package dashboard

import "github.com/seawall-go/seawall/feed"

// sampleCluster gives an empty report for a cluster that has gone.
func sampleCluster(source feed.Source, cluster string) *feed.Report {
	if cluster == "" {
		return feed.Sample(source)
	}
	if r := source.(feed.Fleet).Report(cluster); r != nil {
		return r
	}
	all := feed.Sample(source)
	return &feed.Report{Tick: feed.Tick{Time: all.Time, Clusters: all.Clusters}}
}
