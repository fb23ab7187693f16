package seawallprom

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/seawall-go/seawall"
)

// A scrape is a source as it was at one moment.
type scrape struct {
	commands  table[seawall.Status]
	bulkheads table[seawall.BulkheadStatus] // the shared ones
	engine    table[seawall.Stats]
}

// A table is things of one kind, and the label that names each, if they have names.
type table[T any] struct {
	rows   []T
	labels []*dto.LabelPair
}

type statsSource interface{ Stats() seawall.Stats }

func read(source Source) *scrape {
	s := new(scrape)
	s.commands.rows = source.Statuses()
	seen := map[string]bool{}
	for i := range s.commands.rows {
		status := &s.commands.rows[i]
		s.commands.labels = append(s.commands.labels, label(perCommand().label, status.Command))
		if b := status.Bulkhead; b.Shared && !seen[b.Name] {
			seen[b.Name] = true
			s.bulkheads.rows = append(s.bulkheads.rows, b)
			s.bulkheads.labels = append(s.bulkheads.labels, label(perBulkhead().label, b.Name))
		}
	}
	if source, ok := source.(statsSource); ok {
		s.engine.rows = []seawall.Stats{source.Stats()}
	}
	return s
}

func label(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }

// A family is the series that share a name.
type family struct {
	name, help string
	kind       dto.MetricType
	desc       *prometheus.Desc
	metrics    func(*scrape) []*dto.Metric
}

// A subject is what a family has series for.
type subject[T any] struct {
	label string // empty if there is only one
	table func(*scrape) table[T]
}

func perCommand() subject[seawall.Status] {
	return subject[seawall.Status]{"command", func(s *scrape) table[seawall.Status] { return s.commands }}
}

func perBulkhead() subject[seawall.BulkheadStatus] {
	return subject[seawall.BulkheadStatus]{"bulkhead", func(s *scrape) table[seawall.BulkheadStatus] { return s.bulkheads }}
}

func perEngine() subject[seawall.Stats] {
	return subject[seawall.Stats]{"", func(s *scrape) table[seawall.Stats] { return s.engine }}
}

// A split divides a subject's series by one more label, whose name must sort after the subject's.
type split struct {
	label  string
	values []string
}

// single is a family with one series for each row.
func (s subject[T]) single(kind dto.MetricType, name, help string, value func(*T) float64) family {
	return s.split(kind, name, help, split{}, func(row *T, _ int) float64 { return value(row) })
}

// split is a family with a series for each row and each of by's values, whose index value is given.
func (s subject[T]) split(kind dto.MetricType, name, help string, by split, value func(*T, int) float64) family {
	return s.family(kind, name, help, by, func(n int) func(*dto.Metric, *T, int) {
		values := make(slab[float64], n)
		if kind == counter {
			counters := make(slab[dto.Counter], n)
			return func(m *dto.Metric, row *T, i int) {
				m.Counter = counters.next()
				m.Counter.Value = values.put(value(row, i))
			}
		}
		gauges := make(slab[dto.Gauge], n)
		return func(m *dto.Metric, row *T, i int) {
			m.Gauge = gauges.next()
			m.Gauge.Value = values.put(value(row, i))
		}
	})
}

// family labels the series, and leaves the rest to what filler returns when told how many there are.
func (s subject[T]) family(
	kind dto.MetricType, name, help string, by split, filler func(n int) func(*dto.Metric, *T, int),
) family {
	var names []string
	for _, name := range []string{s.label, by.label} {
		if name != "" {
			names = append(names, name)
		}
	}
	var parts []*dto.LabelPair
	for _, value := range by.values {
		parts = append(parts, label(by.label, value))
	}
	width := max(len(parts), 1)

	return family{name, help, kind, prometheus.NewDesc(name, help, names, nil), func(sc *scrape) []*dto.Metric {
		t := s.table(sc)
		n := len(t.rows) * width
		metrics, all, labels, fill := make([]*dto.Metric, n), make(slab[dto.Metric], n), make(slab[*dto.LabelPair], n*len(names)), filler(n)
		for i := range metrics {
			m, row, part := all.next(), i/width, i%width
			m.Label = labels.take(len(names))
			if s.label != "" {
				m.Label[0] = t.labels[row]
			}
			if parts != nil {
				m.Label[len(names)-1] = parts[part]
			}
			fill(m, &t.rows[row], part)
			metrics[i] = m
		}
		return metrics
	}}
}

// A slab hands out parts of one allocation. Protocol buffers point to every number, and making each
// on its own would be most of a scrape's cost.
type slab[T any] []T

// take returns n elements with no spare capacity, so that a registry that appends labels copies them.
func (s *slab[T]) take(n int) []T {
	taken := (*s)[:n:n]
	*s = (*s)[n:]
	return taken
}

func (s *slab[T]) next() *T { return &s.take(1)[0] }

func (s *slab[T]) put(v T) *T {
	p := s.next()
	*p = v
	return p
}
