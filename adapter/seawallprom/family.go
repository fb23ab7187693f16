package seawallprom

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/seawall-go/seawall/feed"
)

// A scrape is a source as it was at one moment.
type scrape struct {
	commands  table[feed.Command]
	bulkheads table[feed.Bulkhead]
	targets   table[feed.Target]
	source    table[overall]
}

// overall describes the source itself.
type overall struct {
	feed.Tick
	commands, subscribers int
}

// A table is things of one kind, and for each in turn the labels that name it.
type table[T any] struct {
	rows   []T
	labels []*dto.LabelPair
}

func read(source feed.Source, r *feed.Report) *scrape {
	s := new(scrape)
	s.commands.rows, s.bulkheads.rows, s.targets.rows = r.Commands, r.Bulkheads, r.Targets
	if len(r.Lapsed) > 0 {
		s.commands.rows = slices.Concat(r.Commands, r.Lapsed)
	}
	for i := range s.commands.rows {
		s.commands.labels = append(s.commands.labels, label("command", s.commands.rows[i].Name))
	}
	for _, b := range r.Bulkheads {
		s.bulkheads.labels = append(s.bulkheads.labels, label("bulkhead", b.Name))
	}
	for _, t := range r.Targets {
		s.targets.labels = append(s.targets.labels, label("cluster", t.Cluster), label("target", t.Name))
	}
	s.source.rows = []overall{{r.Tick, len(r.Commands), source.Stats().Subscribers}}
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
	labels []string // empty if there is only one
	table  func(*scrape) table[T]
}

func perCommand() subject[feed.Command] {
	return subject[feed.Command]{[]string{"command"}, func(s *scrape) table[feed.Command] { return s.commands }}
}

func perBulkhead() subject[feed.Bulkhead] {
	return subject[feed.Bulkhead]{[]string{"bulkhead"}, func(s *scrape) table[feed.Bulkhead] { return s.bulkheads }}
}

func perTarget() subject[feed.Target] {
	return subject[feed.Target]{[]string{"cluster", "target"}, func(s *scrape) table[feed.Target] { return s.targets }}
}

func perSource() subject[overall] {
	return subject[overall]{nil, func(s *scrape) table[overall] { return s.source }}
}

// A split divides a subject's series by one more label.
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
	names, own := s.labels, len(s.labels)
	at, _ := slices.BinarySearch(names, by.label) // labels go in order of name
	if by.label != "" {
		names = slices.Concat(names[:at], []string{by.label}, names[at:])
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
			copy(m.Label, t.labels[row*own:][:own])
			if parts != nil {
				m.Label = slices.Insert(m.Label[:own], at, parts[part])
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
