package collapse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/flight"
	"github.com/seawall-go/seawall/stream"
)

// A batch changes only while it is its collapser's open one, under that lock. Whoever ends that, by
// size, by time, by Close or by being the last to leave, decides alone what becomes of it.
type batch[K comparable, V any] struct {
	keys    []K       // in order of arrival
	waiters map[K]int // for each of those; 0 if they have all left
	wanted  int       // keys that have a waiter
	calls   int
	size    int // the BatchSize when it was opened
	timer   *time.Timer

	crew   flight.Crew
	ctx    context.Context
	done   chan struct{}
	result flight.Result[reply[K, V]]
}

type reply[K comparable, V any] struct {
	values  map[K]V
	errors  KeyErrors[K]
	fetched bool // not from the fallback
}

// join returns the batch that key is now in, or nil after Close.
func (c *Collapser[K, V]) join(key K) *batch[K, V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return nil
	case c.open == nil:
		c.open = c.newBatch()
	default:
		c.open.crew.Join() // an open batch always has a waiter
	}
	b := c.open
	waiters, known := b.waiters[key]
	if !known {
		b.keys = append(b.keys, key)
	}
	b.waiters[key] = waiters + 1
	b.calls++
	if waiters == 0 {
		if b.wanted++; b.wanted == b.size {
			c.dispatch()
		}
	}
	return b
}

// newBatch returns a batch with a crew of one. c.mu is held, as it is for seal and dispatch.
func (c *Collapser[K, V]) newBatch() *batch[K, V] {
	settings := c.cmd.Settings()
	b := &batch[K, V]{
		keys: make([]K, 0, c.lastSize), waiters: make(map[K]int, c.lastSize),
		size: settings.BatchSize, done: make(chan struct{}),
	}
	b.ctx = b.crew.Start(context.Background())
	b.timer = time.AfterFunc(settings.BatchDelay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.open == b {
			c.dispatch()
		}
	})
	return b
}

// seal stops the open batch from gathering keys.
func (c *Collapser[K, V]) seal() *batch[K, V] {
	b := c.open
	b.timer.Stop()
	c.open, c.lastSize = nil, b.wanted
	return b
}

func (c *Collapser[K, V]) dispatch() {
	b := c.seal()
	c.batches.Go(func() {
		b.result.Run(func() (reply[K, V], error) { return c.send(b) }, func() { c.finish(b) })
	})
}

// leave takes out a waiter whose ctx has ended. A key that nobody waits for is not sent.
func (c *Collapser[K, V]) leave(ctx context.Context, b *batch[K, V], key K) {
	c.mu.Lock()
	if c.open == b {
		b.calls--
		if b.waiters[key]--; b.waiters[key] == 0 {
			b.wanted--
		}
		if b.calls == 0 {
			c.seal()
		}
	}
	c.mu.Unlock()

	why := ctx.Err()
	if flight.OutOfTime(ctx) { // this waiter stands for the callers in a request scope
		why = context.DeadlineExceeded
	}
	b.crew.Leave(why)
}

func (c *Collapser[K, V]) send(b *batch[K, V]) (reply[K, V], error) {
	keys := b.keys
	if b.wanted < len(keys) {
		keys = slices.DeleteFunc(keys, func(key K) bool { return b.waiters[key] == 0 })
	}
	c.cmd.Record(stream.Record{Kind: stream.Batch, BatchSize: int32(b.calls)})

	var fallback seawall.Option[reply[K, V]]
	if c.options.Fallback != nil {
		fallback = seawall.Fallback(func(ctx context.Context, cause error) (reply[K, V], error) {
			return newReply(c.options.Fallback(ctx, slices.Clone(keys), cause))
		})
	}
	return seawall.Do(b.ctx, c.cmd, func(ctx context.Context) (reply[K, V], error) {
		r, err := newReply(c.fetch(ctx, slices.Clone(keys))) // a retry needs the keys unchanged
		r.fetched = true
		return r, err
	}, fallback)
}

func newReply[K comparable, V any](values map[K]V, err error) (reply[K, V], error) {
	if keyErrors, ok := errors.AsType[KeyErrors[K]](err); ok {
		return reply[K, V]{values: values, errors: keyErrors}, nil
	}
	return reply[K, V]{values: values}, err
}

// finish releases the waiters. A panic reaches them as an error, because one bad key must not crash the
// unrelated requests that happened to share its batch.
func (c *Collapser[K, V]) finish(b *batch[K, V]) {
	defer close(b.done)
	if p := b.result.Panic; p != nil {
		b.result.Err = c.named(fmt.Errorf("%w: %v", ErrPanicked, p.Value))
		c.cmd.Engine().Logger().Error("seawall: panic in a batch", "command", c.cmd.Name(), "panic", p.Value, "stack", p.Stack)
	}
}
