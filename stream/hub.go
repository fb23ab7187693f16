package stream

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
)

// closeGrace bounds the wait for handlers in Close, since one may be stuck, or be Close's own caller.
const closeGrace = time.Second

// A Hub owns the subscriptions of a set of topics.
type Hub struct {
	log     *slog.Logger
	dropped atomic.Uint64
	bytes   atomic.Int64 // that all its queues take
	closing chan struct{}

	mu   sync.Mutex
	subs map[*Subscription]struct{} // nil once closed
}

// NewHub returns a hub that reports panicking and stuck handlers to log, or if that is nil to
// [slog.Default].
func NewHub(log *slog.Logger) *Hub {
	return &Hub{
		log:     cmp.Or(log, slog.Default()),
		closing: make(chan struct{}),
		subs:    map[*Subscription]struct{}{},
	}
}

// Subscribers is the number of subscriptions that have not ended.
func (h *Hub) Subscribers() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.subs)
}

// Dropped counts the values that any subscriber, past or present, has missed.
func (h *Hub) Dropped() uint64 { return h.dropped.Load() }

// Closing is closed when Close is called.
func (h *Hub) Closing() <-chan struct{} { return h.closing }

// Close ends every subscription once it has handled its queue. It waits for that up to a second, and
// logs the name of any handler that it leaves running.
func (h *Hub) Close() {
	h.mu.Lock()
	subs := slices.Collect(maps.Keys(h.subs))
	if h.subs != nil {
		h.subs = nil
		close(h.closing)
	}
	h.mu.Unlock()

	giveUp := time.Now().Add(closeGrace)
	for _, s := range subs {
		select {
		case <-s.done:
		case <-time.After(max(time.Until(giveUp), time.Millisecond)):
			s.Close()
			h.log.Warn("seawall: subscriber still running after Close", "subscriber", s.name)
		}
	}
}

func (h *Hub) add(s *Subscription) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.subs == nil:
		return errors.New("seawall: closed")
	case len(h.subs) >= limit.Subscribers:
		return fmt.Errorf("seawall: subscriber %q: the limit is %d subscribers", s.name, limit.Subscribers)
	}
	h.subs[s] = struct{}{}
	return nil
}

// trim empties the longest queues while all together are over the limit. Those belong to subscribers
// that are stuck, so the others lose nothing.
func (h *Hub) trim() {
	if h.bytes.Load() <= limit.QueuedBytes {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	bySize := slices.SortedFunc(maps.Keys(h.subs), func(a, b *Subscription) int { return cmp.Compare(b.bytes.Load(), a.bytes.Load()) })
	for _, s := range bySize {
		if h.bytes.Load() > limit.QueuedBytes*3/4 {
			s.discard()
		}
	}
}

func (h *Hub) remove(s *Subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.subs, s)
}
