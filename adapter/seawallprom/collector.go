// Package seawallprom exports Seawall's metrics to Prometheus.
//
// Everything is read when a scrape asks for it, so calls pay nothing, and a command that has been
// removed leaves no series behind. Nothing is registered globally: serve [Handler], or add a
// [Collector] to a registry of your own. docs/monitoring.md lists the series.
package seawallprom

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/seawall-go/seawall/adapter/internal/series"
	"github.com/seawall-go/seawall/feed"
)

// A Collector is a [prometheus.Collector] of one source. It is safe for concurrent use.
type Collector struct {
	source   feed.Source
	families []series.Family
	descs    []*prometheus.Desc // one for each family
}

// NewCollector returns a collector of an engine or a fleet. To put two in one registry, tell them apart with
// [prometheus.WrapRegistererWith].
func NewCollector(source feed.Source) *Collector {
	c := &Collector{source: source, families: series.Of(source)}
	for _, f := range c.families {
		c.descs = append(c.descs, prometheus.NewDesc(f.Name, f.Help, f.Labels, nil))
	}
	return c
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		descs <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	report := feed.Sample(c.source)
	pairs := make(map[[2]string]*dto.LabelPair, len(report.Commands)) // each is shared by many series
	for i := range c.families {
		f := &c.families[i]
		for p := range f.Points(report) {
			m := &metric{desc: c.descs[i]}
			m.set(f, p)
			for j, value := range p.Labels {
				key := [2]string{f.Labels[j], value}
				if m.labels[j] = pairs[key]; m.labels[j] == nil {
					m.labels[j] = &dto.LabelPair{Name: &f.Labels[j], Value: new(value)}
					pairs[key] = m.labels[j]
				}
			}
			out <- m
		}
	}
}
