// Package inbound is what our servers share: how to keep slow and broken clients from harming the others, and what
// to tell a client whose call was refused.
package inbound

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// maxLead is how far a client can get ahead, so that a fast start does not excuse a long stall.
	maxLead = time.Second
	// minLag is the lag below which a client is not worth waiting for in FreeSlot.
	minLag = 20 * time.Millisecond
	// exitTime is how long a client that has been cut off gets to give up what it holds.
	exitTime = time.Second
)

// Stalls knows which clients a server is waiting for, so that it can cut off the slowest when it runs out
// of something. Until then a client may be as slow as it likes. It is safe for concurrent use.
type Stalls struct {
	log     *slog.Logger
	logging rate.Sometimes

	mu     sync.Mutex                     // taken before a Meter's
	meters map[string]map[*Meter]struct{} // by bulkhead
}

// NewStalls returns an empty set, which logs once a second at most.
func NewStalls(log *slog.Logger) *Stalls {
	return &Stalls{log: log, logging: rate.Sometimes{Interval: time.Second}, meters: map[string]map[*Meter]struct{}{}}
}

// FreeSlot cuts off the slowest upload that holds a slot of the named bulkhead, and waits for it to go. It
// reports false if none is slow. If one soon will be, it waits for that.
func (s *Stalls) FreeSlot(bulkhead string) bool {
	freed, lag := s.evict(bulkhead)
	if !freed && lag > minLag {
		time.Sleep(limit.SlowClientLag - lag)
		freed, _ = s.evict(bulkhead)
	}
	return freed
}

// FreeDescriptor cuts off the slowest client of all, and waits for it to go. It reports false if none is slow.
func (s *Stalls) FreeDescriptor() bool {
	freed, _ := s.evict("")
	return freed
}

// evict returns the greatest lag that it found. With no bulkhead it looks at every client.
func (s *Stalls) evict(bulkhead string) (freed bool, lag time.Duration) {
	victim, gone, lag := s.cutSlowest(bulkhead)
	if gone == nil {
		return false, lag
	}
	s.logging.Do(func() {
		if bulkhead == "" {
			s.log.Warn("seawall: out of file descriptors, so the slowest clients are being cut off", "client", victim.client)
		} else {
			s.log.Warn("seawall: the bulkhead is full, so the slowest uploads are being cut off", "bulkhead", bulkhead, "client", victim.client)
		}
	})
	select {
	case <-gone:
	case <-time.After(exitTime):
	}
	return true, lag
}

// cutSlowest returns a nil channel if even the slowest client's lag is allowed.
func (s *Stalls) cutSlowest(bulkhead string) (slowest *Meter, gone <-chan struct{}, lag time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	search := func(meters map[*Meter]struct{}) {
		for m := range meters {
			if l := m.lagAt(now); l > lag {
				slowest, lag = m, l
			}
		}
	}
	if bulkhead != "" {
		search(s.meters[bulkhead])
	} else {
		for _, meters := range s.meters {
			search(meters)
		}
	}
	if lag >= limit.SlowClientLag {
		gone = slowest.cutOff()
	}
	return slowest, gone, lag
}

// A Meter measures how long one client keeps the server waiting for one thing, such as its upload. A nil
// Meter measures nothing.
type Meter struct {
	stalls           *Stalls
	bulkhead, client string
	timeout          time.Duration

	mu    sync.Mutex
	cut   func()        // nil once it has been called, or the meter is closed
	gone  chan struct{} // made when the client is cut off, and closed by Close
	timer *time.Timer   // nil unless it is running, which it goes on doing between waits
	since time.Time     // when the present wait began; zero between waits
	lag   time.Duration // the time waited, less the time that the bytes so far were worth
}

// Watch returns a meter, which must be closed. It calls cut, at most once and never after Close, if the
// client is evicted or one wait lasts a positive timeout. cut must not block. The bulkhead may be empty.
func (s *Stalls) Watch(bulkhead, client string, timeout time.Duration, cut func()) *Meter {
	m := &Meter{stalls: s, bulkhead: bulkhead, client: client, timeout: timeout, cut: cut}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.meters[bulkhead] == nil {
		s.meters[bulkhead] = map[*Meter]struct{}{}
	}
	s.meters[bulkhead][m] = struct{}{}
	return m
}

// Begin starts a wait.
func (m *Meter) Begin() {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.since = time.Now()
	if m.timer == nil && m.timeout > 0 && m.cut != nil {
		m.timer = time.AfterFunc(m.timeout, m.expire)
	}
}

// End ends the wait, in which the client moved n bytes.
func (m *Meter) End(n int) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.since.IsZero() {
		m.lag = max(m.lag+time.Since(m.since)-time.Duration(n)*(time.Second/limit.SlowClientRate), -maxLead)
		m.since = time.Time{}
	}
}

// Close says that the client no longer holds what the meter stood for. Further calls do nothing.
func (m *Meter) Close() {
	if m == nil {
		return
	}
	s := m.stalls
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.meters[m.bulkhead], m); len(s.meters[m.bulkhead]) == 0 {
		delete(s.meters, m.bulkhead)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.timer != nil {
		m.timer.Stop()
	}
	if m.gone != nil {
		close(m.gone)
	}
	m.cut, m.gone = nil, nil
}

// lagAt is zero unless the server is waiting for the client, and could cut it off.
func (m *Meter) lagAt(now time.Time) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.since.IsZero() || m.cut == nil {
		return 0
	}
	return m.lag + now.Sub(m.since)
}

// expire cuts the client off if the present wait has lasted the timeout, or else sets the timer for when it will.
func (m *Meter) expire() {
	m.mu.Lock()
	waiting, left := !m.since.IsZero() && m.cut != nil, m.timeout-time.Since(m.since)
	if m.timer = nil; waiting && left > 0 {
		m.timer = time.AfterFunc(left, m.expire)
	}
	m.mu.Unlock()
	if waiting && left <= 0 && m.cutOff() != nil {
		m.stalls.logging.Do(func() {
			m.stalls.log.Warn("seawall: a client stalled, and was cut off", "client", m.client, "after", m.timeout)
		})
	}
}

// cutOff returns nil if it is too late.
func (m *Meter) cutOff() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cut == nil {
		return nil
	}
	m.cut()
	m.cut, m.gone = nil, make(chan struct{})
	return m.gone
}
