package stream

import (
	"context"
	"runtime/debug"
	"sync"
)

// chunkBytes is the size of the pieces in which a queue takes and frees memory.
const chunkBytes = 8 << 10

// A queue holds at most size values, beside the chunk that its handler is working through.
type queue[T any] struct {
	*Subscription
	handle   func(T)
	pool     *sync.Pool
	wake     chan struct{}
	panicked bool

	mu            sync.Mutex
	size, waiting int
	chunks        []*[]T // oldest first
}

func (q *queue[T]) push(values []T) {
	q.mu.Lock()
	if q.size == 0 {
		q.mu.Unlock()
		return
	}
	wasEmpty := q.waiting == 0
	fit := min(len(values), q.size-q.waiting)
	q.waiting += fit
	for rest := values[:fit]; len(rest) > 0; {
		last := q.roomyChunk()
		n := min(len(rest), cap(*last)-len(*last))
		*last, rest = append(*last, rest[:n]...), rest[n:]
	}
	q.mu.Unlock()

	q.drop(len(values) - fit)
	q.hub.trim()
	if wasEmpty {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

// roomyChunk returns the newest chunk, after adding one if that is full. q.mu is held.
func (q *queue[T]) roomyChunk() *[]T {
	if n := len(q.chunks); n == 0 || len(*q.chunks[n-1]) == cap(*q.chunks[n-1]) {
		q.chunks = append(q.chunks, q.pool.Get().(*[]T))
		q.account(chunkBytes)
	}
	return q.chunks[len(q.chunks)-1]
}

// take returns the oldest chunk, or nil.
func (q *queue[T]) take() *[]T {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.chunks) == 0 {
		return nil
	}
	chunk := q.chunks[0]
	q.chunks[0], q.chunks, q.waiting = nil, q.chunks[1:], q.waiting-len(*chunk)
	q.account(-chunkBytes)
	return chunk
}

// empty discards what is waiting, and returns how much that was.
func (q *queue[T]) empty() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := q.waiting
	q.account(-chunkBytes * len(q.chunks))
	q.chunks, q.waiting = nil, 0
	return n
}

// close empties the queue for good, since a publisher may still have it in hand.
func (q *queue[T]) close() {
	q.mu.Lock()
	q.size = 0
	q.mu.Unlock()
	q.empty()
}

func (q *queue[T]) serve(ctx context.Context) {
	for last := false; !last; {
		select {
		case <-ctx.Done():
			return
		case <-q.hub.closing:
			last = true
		case <-q.wake:
		}
		for chunk := q.take(); chunk != nil && ctx.Err() == nil; chunk = q.take() {
			for next := 0; next < len(*chunk) && ctx.Err() == nil; {
				q.deliver(ctx, *chunk, &next)
			}
			clear(*chunk)
			*chunk = (*chunk)[:0]
			q.pool.Put(chunk)
		}
	}
}

// deliver handles values from *next on, and returns early after one that panics.
func (q *queue[T]) deliver(ctx context.Context, values []T, next *int) {
	defer func() {
		// Only the first is logged: a broken handler may panic on every call's event.
		if p := recover(); p != nil && !q.panicked {
			q.panicked = true
			q.hub.log.Error("seawall: subscriber panicked", "subscriber", q.name, "panic", p, "stack", string(debug.Stack()))
		}
	}()
	for *next < len(values) && ctx.Err() == nil {
		*next++
		q.handle(values[*next-1])
	}
}
