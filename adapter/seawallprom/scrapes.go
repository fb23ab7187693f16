package seawallprom

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// Scrapes that begin close together share a report, if it is large enough to be costly.
	shareFromCommands = 500
	sharePerCommand   = 40 * time.Microsecond
	// A scrape that has waited this long for one write gives up its place to a new one.
	stalledAfter = time.Second
)

var (
	errNoCluster = errors.New("seawall: no such cluster")
	errBusy      = errors.New("seawall: too many scrapes are in progress")
)

// scrapes bounds the scrapes of a source in number, and the reports that they hold in size.
type scrapes struct {
	source   feed.Source
	sampling chan struct{} // a lock, so that one report is made at a time

	mu     sync.Mutex
	active []*scrape // oldest first
}

// A scrape is one response. Its fields change under scrapes.mu.
type scrape struct {
	all      *scrapes
	w        http.ResponseWriter
	control  *http.ResponseController
	cluster  string
	report   *feed.Report // nil at first
	sampled  time.Time
	deadline time.Time // for the whole response
	writing  time.Time // when the write in progress began, or zero
}

func newScrapes(source feed.Source) *scrapes {
	return &scrapes{source: source, sampling: make(chan struct{}, 1)}
}

// begin admits a scrape and gives it a report. Unless it fails, the caller must end the scrape.
func (all *scrapes) begin(w http.ResponseWriter, cluster string) (_ *scrape, err error) {
	s := &scrape{all: all, w: w, control: http.NewResponseController(w), cluster: cluster, deadline: time.Now().Add(limit.ScrapeTime)}
	if !all.admit(s) {
		return nil, errBusy
	}
	defer func() {
		if s.report == nil {
			s.end()
		}
	}()

	all.sampling <- struct{}{}
	defer func() { <-all.sampling }()
	if shared, room := all.share(s); shared {
		return s, nil
	} else if !room {
		return nil, errBusy
	}
	report := all.sample(cluster)
	if report == nil {
		return nil, errNoCluster
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	s.report, s.sampled = report, time.Now()
	return s, nil
}

func (all *scrapes) sample(cluster string) *feed.Report {
	if fleet, ok := all.source.(feed.Fleet); ok {
		return fleet.Report(cluster)
	}
	return feed.Sample(all.source)
}

func (all *scrapes) admit(s *scrape) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.active) >= limit.Scrapes && !all.dropStalled() {
		return false
	}
	all.active = append(all.active, s)
	return true
}

// share gives s another scrape's report, if that is recent. If not, it tries to make room for a new one.
func (all *scrapes) share(s *scrape) (shared, room bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, other := range slices.Backward(all.active) {
		if other.report == nil || other.cluster != s.cluster {
			continue
		}
		if n := len(other.report.Commands); n >= shareFromCommands && time.Since(other.sampled) < time.Duration(n)*sharePerCommand {
			s.report, s.sampled = other.report, other.sampled
			return true, true
		}
	}
	for all.holdTooMuch() {
		if !all.dropStalled() {
			return false, false
		}
	}
	return false, true
}

// holdTooMuch allows two reports of any size, for a pair of Prometheus servers.
func (all *scrapes) holdTooMuch() bool {
	held, commands := map[*feed.Report]bool{}, 0
	for _, s := range all.active {
		if s.report != nil && !held[s.report] {
			held[s.report] = true
			commands += len(s.report.Commands) + len(s.report.Lapsed)
		}
	}
	return len(held) >= 2 && commands >= limit.ScrapedCommands
}

// dropStalled disconnects the oldest scrape that has stalled, and reports whether there was one.
func (all *scrapes) dropStalled() bool {
	for i, s := range all.active {
		if !s.writing.IsZero() && time.Since(s.writing) >= stalledAfter && s.control.SetWriteDeadline(time.Now()) == nil {
			s.deadline = time.Now()
			all.active = slices.Delete(all.active, i, i+1)
			return true
		}
	}
	return false
}

func (s *scrape) end() {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	s.all.active = slices.DeleteFunc(s.all.active, func(other *scrape) bool { return other == s })
}

// Write sends part of the response, within a deadline.
func (s *scrape) Write(p []byte) (int, error) {
	s.setWriting(time.Now())
	defer s.setWriting(time.Time{})
	return s.w.Write(p)
}

func (s *scrape) setWriting(since time.Time) {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	s.writing = since
	now := time.Now()
	// A writer without deadlines can still be scraped.
	_ = s.control.SetWriteDeadline(now.Add(min(limit.FeedStall, s.deadline.Sub(now))))
}
