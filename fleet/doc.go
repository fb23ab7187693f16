// Package fleet merges many instances into one source, for package dashboard and for Prometheus.
//
// A [Fleet] reads any mix of Seawall, Hystrix and Turbine feeds, and the [Message]s that package natsfleet
// carries. Counts add up, error shares come from the sums, and percentiles from merged histograms.
// Hystrix has no histograms, so its percentiles are weighted by traffic and marked as approximate.
//
// Every record holds a host's absolute counts, so one that is lost or repeated skews nothing. A host that
// falls silent leaves the view, but not the totals, which never go down. Whatever is malformed, oversized
// or stalled is skipped and counted against its own target.
package fleet
