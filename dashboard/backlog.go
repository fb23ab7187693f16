package dashboard

import (
	"maps"
	"slices"
	"sync"

	"github.com/seawall-go/seawall/internal/limit"
)

// A backlog is the frames that clients are being sent. Each slow client keeps an old frame in memory,
// so past limit.FeedBacklogBytes the clients of the oldest frames are dropped.
type backlog struct {
	mu     sync.Mutex
	bytes  int
	frames map[uint64]*heldFrame // by number
}

type heldFrame struct {
	bytes   int
	clients map[*client]struct{}
}

// hold notes that a client needs so many bytes of a frame, until release is called.
func (b *backlog) hold(number uint64, bytes int, c *client) (release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.frames == nil {
		b.frames = map[uint64]*heldFrame{}
	}
	f := b.frames[number]
	if f == nil {
		f = &heldFrame{clients: map[*client]struct{}{}}
		b.frames[number] = f
	}
	f.clients[c] = struct{}{}
	b.bytes += max(bytes-f.bytes, 0)
	f.bytes = max(f.bytes, bytes)

	for b.bytes > limit.FeedBacklogBytes && len(b.frames) > 2 {
		oldest := slices.Min(slices.Collect(maps.Keys(b.frames)))
		for slow := range b.frames[oldest].clients {
			slow.drop()
		}
		b.remove(oldest)
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if delete(f.clients, c); len(f.clients) == 0 && b.frames[number] == f {
			b.remove(number)
		}
	}
}

func (b *backlog) remove(number uint64) {
	b.bytes -= b.frames[number].bytes
	delete(b.frames, number)
}
