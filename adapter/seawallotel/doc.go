// Package seawallotel connects an engine to OpenTelemetry. [ExportMetrics] exports the metrics that
// package seawallprom does, and [MarkSpans] adds an event to the caller's span for each attempt.
//
// Neither passes on the text of an error, only its safe cause. See [seawall.Config].Describe.
package seawallotel
