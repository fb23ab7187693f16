package dashboard

import "github.com/seawall-go/seawall"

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
