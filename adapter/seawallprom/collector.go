// Package seawallprom exports Seawall's metrics to Prometheus.
//
// Everything is read when a scrape asks for it, so calls pay nothing, and a command that has been
// removed leaves no series behind. Nothing is registered globally: serve [Handler], or add a
// [Collector] to a registry of your own. docs/prometheus.md lists the series.
package seawallprom

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/limit"
)

// A Source is what has metrics, such as a [seawall.Engine]. If it also has the engine's Stats method,
// those are exported too.
type Source interface {
	// Statuses describes every command. Their names must be distinct, and valid UTF-8.
	Statuses() []seawall.Status
}

// A Collector is a [prometheus.Collector] of one source. It is safe for concurrent use.
type Collector struct {
	source   Source
	families []family
}

// NewCollector returns a collector of source. To put two in one registry, tell them apart with
// [prometheus.WrapRegistererWith].
func NewCollector(source Source) *Collector {
	families := append(commandFamilies(), bulkheadFamilies()...)
	if _, ok := source.(statsSource); ok {
		families = append(families, engineFamilies()...)
	}
	return &Collector{source: source, families: families}
}

// Handler serves the metrics of source and no others, in whichever format the scraper asks for. It is
// quicker than a registry, which checks and sorts every series on every scrape.
func Handler(source Source) http.Handler {
	c := NewCollector(source)
	gather := prometheus.GathererFunc(func() (gathered []*dto.MetricFamily, _ error) {
		s := read(source)
		for _, f := range c.families {
			if metrics := f.metrics(s); len(metrics) > 0 {
				gathered = append(gathered, &dto.MetricFamily{Name: &f.name, Help: &f.help, Type: &f.kind, Metric: metrics})
			}
		}
		return gathered, nil
	})
	return promhttp.HandlerFor(gather, promhttp.HandlerOpts{MaxRequestsInFlight: limit.Scrapes})
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, f := range c.families {
		descs <- f.desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	s := read(c.source)
	for _, f := range c.families {
		metrics := f.metrics(s)
		samples := make([]sample, len(metrics))
		for i, m := range metrics {
			samples[i] = sample{f.desc, m}
			out <- &samples[i]
		}
	}
}

// A sample is a [prometheus.Metric] that has already been built.
type sample struct {
	desc   *prometheus.Desc
	metric *dto.Metric
}

func (s *sample) Desc() *prometheus.Desc { return s.desc }

func (s *sample) Write(out *dto.Metric) error {
	m := s.metric
	out.Label, out.Counter, out.Gauge, out.Histogram = m.Label, m.Counter, m.Gauge, m.Histogram
	return nil
}
