package seawallprom

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/seawall-go/seawall/adapter/internal/series"
)

// A metric is one series as a protocol buffer. Such a message points to each of its values, so the metric
// holds them, which takes one allocation and lets it be used again.
type metric struct {
	desc      *prometheus.Desc
	family    *series.Family
	labels    [series.MaxLabels]*dto.LabelPair
	value     float64
	counter   dto.Counter
	gauge     dto.Gauge
	histogram *histogram
}

// set leaves the labels to its caller.
func (m *metric) set(f *series.Family, p *series.Point) {
	m.family, m.value = f, p.Value
	m.counter.Value, m.gauge.Value = &m.value, &m.value
	if f.Kind == series.Histogram {
		if m.histogram == nil {
			m.histogram = newHistogram()
		}
		m.histogram.set(p.Latency)
	}
}

// Desc implements [prometheus.Metric].
func (m *metric) Desc() *prometheus.Desc { return m.desc }

// Write implements [prometheus.Metric].
func (m *metric) Write(out *dto.Metric) error {
	n := len(m.family.Labels)
	out.Label = m.labels[:n:n] // so that a registry that appends labels copies them
	switch m.family.Kind {
	case series.Counter:
		out.Counter = &m.counter
	case series.Sum, series.Gauge:
		out.Gauge = &m.gauge
	default:
		out.Histogram = &m.histogram.Histogram
	}
	return nil
}

func typeOf(f *series.Family) dto.MetricType {
	return [...]dto.MetricType{
		series.Counter: dto.MetricType_COUNTER, series.Sum: dto.MetricType_GAUGE, series.Gauge: dto.MetricType_GAUGE,
		series.Histogram: dto.MetricType_HISTOGRAM,
	}[f.Kind]
}
