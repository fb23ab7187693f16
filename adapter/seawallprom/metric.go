package seawallprom

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/seawall-go/seawall/adapter/internal/series"
)

// A metric is one series as a protocol buffer. Such a message points to each of its values, so the metric
// holds them all, which takes one allocation and lets it be used again.
type metric struct {
	desc      *prometheus.Desc
	kind      series.Kind
	labels    []*dto.LabelPair
	value     float64
	counter   dto.Counter
	gauge     dto.Gauge
	histogram *histogram

	pointers [series.MaxLabels]*dto.LabelPair
	pairs    [series.MaxLabels]dto.LabelPair
	texts    [series.MaxLabels]string
}

func (m *metric) set(f *series.Family, p *series.Point) {
	n := copy(m.texts[:], p.Labels)
	for i := range n {
		m.pairs[i].Name, m.pairs[i].Value, m.pointers[i] = &f.Labels[i], &m.texts[i], &m.pairs[i]
	}
	m.labels = m.pointers[:n:n] // so that a registry that appends labels copies them
	m.kind, m.value = f.Kind, p.Value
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
	out.Label = m.labels
	switch m.kind {
	case series.Counter:
		out.Counter = &m.counter
	case series.Gauge:
		out.Gauge = &m.gauge
	default:
		out.Histogram = &m.histogram.Histogram
	}
	return nil
}

func typeOf(f *series.Family) dto.MetricType {
	return [...]dto.MetricType{
		series.Counter: dto.MetricType_COUNTER, series.Gauge: dto.MetricType_GAUGE, series.Histogram: dto.MetricType_HISTOGRAM,
	}[f.Kind]
}
