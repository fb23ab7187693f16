package dashboard

import (
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

const (
	historyStep   = 2 * time.Second
	historyLength = 2 * time.Minute

	numOutcomes = 7  // the first kinds
	pointBytes  = 64 // about, as JSON
)

// A history is the recent past of every command. One that has had no calls takes no memory, and a step
// with none takes no more.
type history struct {
	began int64

	mu     sync.Mutex
	step   int64 // the time of the newest points
	series map[seriesKey]*series
	points int // in the series of all hosts
}

type seriesKey struct{ cluster, command string }

type series struct {
	totals totals
	seen   int64 // the last step that had the command
	points []point
}

// totals are what a step's counts and mean are differences of.
type totals struct {
	usage
	timed   uint64
	seconds float64 // of the timed calls
}

// usage is a command's counts ever, and its streams that are open now.
type usage struct {
	counts  bucket.Counts
	streams int
}

type point struct {
	step           uint32 // the time, in steps
	outcomes       [numOutcomes]uint32
	offered, lost  uint32
	mean, p50, p99 float32
}

func keepHistory(source feed.Source) *history {
	h := &history{began: time.Now().UnixMilli(), series: map[seriesKey]*series{}}
	h.sample(source, false)
	h.schedule(source, time.Now().Truncate(historyStep))
	return h
}

// schedule samples at each step after last. It is a timer, not a goroutine, since a source cannot wait
// for its handlers: this way nothing of theirs is left running when it has closed.
func (h *history) schedule(source feed.Source, last time.Time) {
	time.AfterFunc(time.Until(last.Add(historyStep)), func() {
		select {
		case <-source.Done():
		default:
			h.sample(source, true)
			h.schedule(source, time.UnixMilli(h.newest()))
		}
	})
}

// sample makes a step's points. Unless it has been watching, a command's totals are only a baseline.
func (h *history) sample(source feed.Source, watching bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.step = time.Now().Round(historyStep).UnixMilli()

	switch source := source.(type) {
	case *seawall.Engine: // snapshots cost far less than a report, which matters with nobody listening
		for _, c := range source.Commands() {
			now := c.Snapshot()
			h.add(seriesKey{"", c.Name()}, usage{now.Total, now.Streams}, watching, func() (feed.Distribution, bucket.Histogram) {
				s := c.Status()
				return feed.Describe(s.Latency), s.TotalLatency
			})
		}
	default:
		all := feed.Sample(source)
		h.addReport("", all)
		for _, cluster := range all.Clusters {
			if len(all.Clusters) == 1 {
				h.addReport(cluster.Name, all)
			} else {
				h.addReport(cluster.Name, sampleCluster(source, cluster.Name))
			}
		}
	}

	h.points = 0
	for key, s := range h.series {
		if s.seen != h.step {
			delete(h.series, key)
		} else if key.cluster == "" {
			h.points += len(s.points)
		}
	}
	if !watching {
		h.step = 0 // the time was rounded, and may be that of the first points
	}
}

func (h *history) addReport(cluster string, r *feed.Report) {
	for i := range r.Commands {
		c := &r.Commands[i]
		counts := bucket.Counts(c.Total)
		if c.Hosts != nil {
			counts.Subtract((*bucket.Counts)(&c.Hosts.Backlog))
		}
		h.add(seriesKey{cluster, c.Name}, usage{counts, c.Streams}, false, func() (feed.Distribution, bucket.Histogram) { return c.Latency, c.TotalLatency })
	}
}

// add takes a command's counts, which if it is not known and fromZero all belong to this step. It asks for
// the rolling and total latencies only if there have been calls.
func (h *history) add(key seriesKey, used usage, fromZero bool, latency func() (feed.Distribution, bucket.Histogram)) {
	s, step := h.series[key], uint32(h.step/historyStep.Milliseconds())
	known := s != nil
	if !known {
		if fromZero && used == (usage{}) {
			return
		}
		s = new(series)
		h.series[key] = s
	}
	s.seen = h.step
	s.expire(step)
	if slices.Equal(used.counts[:numOutcomes], s.totals.counts[:numOutcomes]) {
		s.totals.usage = used
		return
	}
	rolling, total := latency()
	now := totals{used, total.Count(), total.Sum()}
	if known || fromZero {
		s.points = append(s.points, s.totals.pointTo(now, step, rolling))
	}
	s.totals = now
}

// expire also drops points from the future, which a clock that is set back leaves.
func (s *series) expire(step uint32) {
	s.points = slices.DeleteFunc(s.points, func(p point) bool { return step-p.step >= uint32(historyLength/historyStep) })
	if len(s.points) == 0 {
		s.points = nil
	}
}

func (t totals) pointTo(now totals, step uint32, latency feed.Distribution) point {
	for i, n := range now.counts[:numOutcomes] {
		if n < t.counts[i] { // the command was evicted and made again
			t = totals{}
		}
	}
	p := point{step: step, mean: float32(latency.Mean), p50: float32(latency.P50), p99: float32(latency.P99)}
	var counts bucket.Counts
	for i, n := range now.counts {
		counts[i] = n - min(t.counts[i], n)
	}
	for i := range p.outcomes {
		p.outcomes[i] = narrow(counts[i])
	}
	streamsEnded := max(int64(counts.Of(stream.Began))+int64(t.streams-now.streams), 0)
	p.offered, p.lost = narrow(health.Offered(counts, uint64(streamsEnded), now.streams)), narrow(counts.Lost())
	if now.timed > t.timed && !latency.Approximate {
		p.mean = float32(feed.Brief((now.seconds - t.seconds) / float64(now.timed-t.timed)))
	}
	return p
}

func narrow(n uint64) uint32 { return uint32(min(n, math.MaxUint32)) }

func (h *history) newest() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.step
}

// between copies a command's points that are later than from, and no later than to.
func (h *history) between(key seriesKey, from, to int64) (points []point) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.series[key]; s != nil {
		for _, p := range s.points {
			if p.time() > from && p.time() <= to {
				points = append(points, p)
			}
		}
	}
	return points
}

// encodedSize estimates the bytes that the points of all hosts take as JSON.
func (h *history) encodedSize() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.points * pointBytes
}

func (p point) time() int64 { return int64(p.step) * historyStep.Milliseconds() }

// appendPoints writes a JSON array. The page wants the calls offered and lost too, which the feed's points lack.
func appendPoints(out []byte, points []point, withLosses bool) []byte {
	out = append(slices.Grow(out, pointBytes*len(points)), '[')
	for i, p := range points {
		if i > 0 {
			out = append(out, ',')
		}
		out = strconv.AppendInt(append(out, '['), p.time(), 10)
		for _, n := range p.outcomes {
			out = strconv.AppendUint(append(out, ','), uint64(n), 10)
		}
		for _, v := range [...]float32{p.mean, p.p50, p.p99} {
			out = strconv.AppendFloat(append(out, ','), float64(v), 'g', -1, 32)
		}
		if withLosses {
			out = strconv.AppendUint(append(out, ','), uint64(p.offered), 10)
			out = strconv.AppendUint(append(out, ','), uint64(p.lost), 10)
		}
		out = append(out, ']')
	}
	return append(out, ']')
}
