package seawallprom

import (
	"bufio"
	"math"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/seawall-go/seawall/adapter/internal/series"
	"github.com/seawall-go/seawall/feed"
)

// These encoders write one series at a time. Those of package expfmt need a whole family in memory,
// which for a large fleet is gigabytes.

// writeText writes a family in the text format.
func writeText(w *bufio.Writer, f *series.Family, report *feed.Report) error {
	out := []byte("# HELP " + f.Name + " " + f.Help + "\n# TYPE " + f.Name + " " + strings.ToLower(typeOf(f).String()) + "\n")
	var labels []byte
	var histograms *textHistograms
	if f.Kind == series.Histogram {
		histograms = newTextHistograms(f.Name)
	}
	for p := range f.Points(report) {
		labels = appendLabels(labels[:0], f.Labels, p.Labels)
		if histograms != nil {
			out = histograms.append(out, labels, p)
		} else {
			out = appendSample(out, f.Name, labels, "", p.Value)
		}
		if _, err := w.Write(out); err != nil {
			return err
		}
		out = out[:0]
	}
	return nil
}

type textHistograms struct {
	bucket, sum, count string // the names of the series
	classic            classicBuckets
	bounds             [numBounds]string // as labels
}

func newTextHistograms(name string) *textHistograms {
	h := &textHistograms{bucket: name + "_bucket", sum: name + "_sum", count: name + "_count", classic: newClassicBuckets()}
	for i, bound := range h.classic.bounds {
		h.bounds[i] = `,le="` + strconv.FormatFloat(bound, 'g', -1, 64) + `"`
	}
	return h
}

func (h *textHistograms) append(out, labels []byte, p *series.Point) []byte {
	h.classic.set(p.Latency)
	for i, count := range h.classic.cumulative {
		out = appendSample(out, h.bucket, labels, h.bounds[i], float64(count))
	}
	count := float64(p.Latency.Count())
	out = appendSample(out, h.bucket, labels, `,le="+Inf"`, count)
	out = appendSample(out, h.sum, labels, "", steadySum(p.Latency))
	return appendSample(out, h.count, labels, "", count)
}

func appendLabels(out []byte, names, values []string) []byte {
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(out, names[i]...), `="`...)
		for _, c := range []byte(value) {
			switch c {
			case '\\', '"':
				out = append(out, '\\', c)
			case '\n':
				out = append(out, `\n`...)
			default:
				out = append(out, c)
			}
		}
		out = append(out, '"')
	}
	return out
}

func appendSample(out []byte, name string, labels []byte, bound string, value float64) []byte {
	out = append(out, name...)
	if len(labels) > 0 {
		out = append(append(append(append(out, '{'), labels...), bound...), '}')
	}
	out = append(out, ' ')
	if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
		return append(strconv.AppendInt(out, int64(value), 10), '\n')
	}
	return append(strconv.AppendFloat(out, value, 'g', -1, 64), '\n')
}

// metricField is the number of the field that holds the series in a [dto.MetricFamily].
const metricField = 4

// writeProto writes a family as a protocol buffer. Its length comes first, so it goes through the series twice.
func writeProto(w *bufio.Writer, f *series.Family, report *feed.Report) error {
	var m metric
	var message dto.Metric
	values := make([]string, len(f.Labels))
	for i := range values {
		m.labels[i] = &dto.LabelPair{Name: &f.Labels[i], Value: &values[i]}
	}
	size := func(p *series.Point) int {
		copy(values, p.Labels)
		m.set(f, p)
		_ = m.Write(&message) // it cannot fail
		return proto.Size(&message)
	}
	length := 0
	for p := range f.Points(report) {
		length += protowire.SizeTag(metricField) + protowire.SizeBytes(size(p))
	}
	head, err := proto.Marshal(&dto.MetricFamily{Name: &f.Name, Help: &f.Help, Type: new(typeOf(f))})
	if err != nil {
		return err
	}
	out := append(protowire.AppendVarint(nil, uint64(len(head)+length)), head...)
	for p := range f.Points(report) {
		out = protowire.AppendVarint(protowire.AppendTag(out, metricField, protowire.BytesType), uint64(size(p)))
		if out, err = (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend(out, &message); err != nil {
			return err
		}
		if _, err := w.Write(out); err != nil {
			return err
		}
		out = out[:0]
	}
	return nil
}
