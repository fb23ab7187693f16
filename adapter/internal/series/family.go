// Package series defines Seawall's metrics, for every exporter. docs/monitoring.md lists them.
package series

import (
	"iter"
	"slices"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/feed"
)

// A Kind is the type of a family's values.
type Kind int

// The kinds.
const (
	Counter   Kind = iota // a count that never falls
	Sum                   // a count that rises and falls, and can be added up over hosts; a gauge to Prometheus
	Gauge                 // a share or a flag, which cannot be added up
	Histogram             // latencies
)

// A Unit is what a family's values measure, as OpenTelemetry writes it. Exporters to Prometheus add a
// unit to the name unless it is in braces, so a flag has the unit of the thing that it marks.
type Unit string

const (
	attempts Unit = "{attempt}"
	calls    Unit = "{call}"
	commands Unit = "{command}"
	hosts    Unit = "{host}"
	streams  Unit = "{stream}"
	ratio    Unit = "1"
)

// MaxLabels is the most labels that a family has.
const MaxLabels = 3

// A Family is the series that share a name.
type Family struct {
	Name, Help string
	Kind       Kind
	Unit       Unit
	// Split says that each record has a series for every value of one label.
	Split bool
	// Labels are the names of its labels, in alphabetical order.
	Labels []string
	// Points yields each series in a report. It reuses one Point, so its memory does not grow with the report.
	Points func(*feed.Report) iter.Seq[*Point]
}

// A Point is the value of one series.
type Point struct {
	// Labels has a value for each of the family's.
	Labels []string
	Value  float64
	// Latency takes the place of Value in a histogram.
	Latency *bucket.Histogram
	// Start is when the command was defined, in Unix milliseconds, or 0 if the series is not a command's.
	Start int64
}

// Of lists the families of an engine or a fleet.
func Of(source feed.Source) []Family {
	own := engineFamilies
	if _, ok := source.(feed.Fleet); ok {
		own = fleetFamilies
	}
	return slices.Concat(callFamilies(), loadFamilies(), conditionFamilies(), breakerFamilies(), bulkheadFamilies(), own())
}

// A subject is a kind of record that families have series for.
type subject[T any] struct {
	labels []string
	rows   func(*feed.Report) [][]T
	// identify sets a point's labels from a record.
	identify func(*T, *Point)
}

func perCommand() subject[feed.Command] {
	return subject[feed.Command]{
		labels:   []string{"command"},
		rows:     func(r *feed.Report) [][]feed.Command { return [][]feed.Command{r.Commands, r.Lapsed} },
		identify: func(c *feed.Command, p *Point) { p.Labels, p.Start = append(p.Labels, c.Name), c.Defined },
	}
}

func perBulkhead() subject[feed.Bulkhead] {
	return subject[feed.Bulkhead]{
		labels:   []string{"bulkhead"},
		rows:     func(r *feed.Report) [][]feed.Bulkhead { return [][]feed.Bulkhead{r.Bulkheads} },
		identify: func(b *feed.Bulkhead, p *Point) { p.Labels = append(p.Labels, b.Name) },
	}
}

func perTarget() subject[feed.Target] {
	return subject[feed.Target]{
		labels:   []string{"cluster", "target"},
		rows:     func(r *feed.Report) [][]feed.Target { return [][]feed.Target{r.Targets} },
		identify: func(t *feed.Target, p *Point) { p.Labels = append(p.Labels, t.Cluster, t.Name) },
	}
}

func perSource() subject[feed.Report] {
	return subject[feed.Report]{
		rows:     func(r *feed.Report) [][]feed.Report { return [][]feed.Report{{*r}} },
		identify: func(*feed.Report, *Point) {},
	}
}

// single is a family with one series for each record.
func (s subject[T]) single(kind Kind, unit Unit, name, help string, value func(*T) float64) Family {
	return s.family(kind, unit, name, help, "", 1, func(row *T, _ int, p *Point) (string, bool) {
		p.Value = value(row)
		return "", true
	})
}

// split is a family with a series for each record and each value of one more label. It gives value that index.
func (s subject[T]) split(kind Kind, unit Unit, name, help, label string, values []string, value func(*T, int) float64) Family {
	return s.family(kind, unit, name, help, label, len(values), func(row *T, i int, p *Point) (string, bool) {
		p.Value = value(row, i)
		return values[i], true
	})
}

// info is a family of ones, which attach a label to each record that has text for it.
func (s subject[T]) info(name, help, label string, text func(*T) string) Family {
	return s.family(Gauge, commands, name, help, label, 1, func(row *T, _ int, p *Point) (string, bool) {
		p.Value = 1
		value := text(row)
		return value, value != ""
	})
}

// family has up to n series for each record. fill sets the value of one, and returns the value of its
// further label, if the family has such a label, and whether the series exists.
func (s subject[T]) family(kind Kind, unit Unit, name, help, label string, n int, fill func(*T, int, *Point) (string, bool)) Family {
	f := Family{Name: name, Help: help, Kind: kind, Unit: unit, Split: n > 1, Labels: s.labels}
	at, _ := slices.BinarySearch(s.labels, label)
	if label != "" {
		f.Labels = slices.Concat(s.labels[:at], []string{label}, s.labels[at:])
	}
	f.Points = func(r *feed.Report) iter.Seq[*Point] {
		return func(yield func(*Point) bool) {
			p := &Point{Labels: make([]string, 0, MaxLabels)}
			for _, rows := range s.rows(r) {
				for i := range len(rows) * n {
					row := &rows[i/n]
					p.Labels = p.Labels[:0]
					s.identify(row, p)
					value, exists := fill(row, i%n, p)
					if label != "" {
						p.Labels = slices.Insert(p.Labels, at, value)
					}
					if exists && !yield(p) {
						return
					}
				}
			}
		}
	}
	return f
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
