// Package collapse gathers concurrent calls for single keys into batches, each of which is one call of a
// command.
//
// A batch is sent when it has the command's BatchSize keys, or BatchDelay after its first. It holds each
// key once, however many callers ask for it. Since those callers can be serving different requests, the
// batch's context has none of their values. It is canceled when the last of them has left.
package collapse

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/flight"
	"github.com/seawall-go/seawall/internal/scope"
	"github.com/seawall-go/seawall/stream"
)

// Match the package's errors against these with [errors.Is].
var (
	// ErrMissing means that the reply had neither a value nor an error for the key.
	ErrMissing = errors.New("the key is missing from the batch's reply")
	// ErrPanicked means that the batch's function or fallback panicked. The stack is in the engine's log.
	ErrPanicked = errors.New("the batch panicked")
	// ErrClosed means that the call came after Close.
	ErrClosed = errors.New("the collapser is closed")
)

// A Func answers a batch of keys, and must not change the map once it has returned it. An error goes to
// every caller in the batch, unless it is a [KeyErrors].
type Func[K comparable, V any] func(ctx context.Context, keys []K) (map[K]V, error)

// KeyErrors is the error of a batch in which only some keys failed. Each goes to the callers of its key,
// and the rest get their values. The dependency answered, so the command counts a success.
type KeyErrors[K comparable] map[K]error

func (e KeyErrors[K]) Error() string { return fmt.Sprintf("%d of the batch's keys failed", len(e)) }

// Options configure a [Collapser]. Nil is fine.
type Options[K comparable, V any] struct {
	// Fallback, unless nil, answers for a whole batch, as a [seawall.Fallback] does for a call.
	Fallback func(ctx context.Context, keys []K, cause error) (map[K]V, error)
}

// A Collapser batches calls. It is safe for concurrent use.
type Collapser[K comparable, V any] struct {
	cmd     *seawall.Command
	fetch   Func[K, V]
	options Options[K, V]
	missing error
	batches sync.WaitGroup

	mu       sync.Mutex
	open     *batch[K, V] // the one that is gathering keys, if any
	lastSize int          // a guess at the size of the next
	closed   bool
}

// New returns a collapser that sends its batches to fetch, through cmd.
func New[K comparable, V any](cmd *seawall.Command, fetch Func[K, V], options *Options[K, V]) *Collapser[K, V] {
	c := &Collapser[K, V]{cmd: cmd, fetch: fetch}
	if options != nil {
		c.options = *options
	}
	c.missing = c.named(ErrMissing)
	return c
}

// Get adds key to the next batch, and waits for its answer or for ctx to end. Within a request scope
// (see [seawall.WithRequestScope]) it remembers each value that fetch returned.
func (c *Collapser[K, V]) Get(ctx context.Context, key K) (V, error) {
	s := scope.From(ctx)
	if s == nil || c.cmd.Settings().Cache == seawall.Off {
		v, _, err := c.await(ctx, key)
		return v, err
	}
	v, hit, err := scope.Share[V](ctx, s, scope.Key{Owner: c, Name: key}, lookup[K, V]{c, key})
	if hit {
		c.cmd.Record(stream.Record{Kind: stream.CacheHit})
	}
	return v, err
}

// A lookup is one key's wait for its batch, as work that a request scope shares.
type lookup[K comparable, V any] struct {
	collapser *Collapser[K, V]
	key       K
}

func (l lookup[K, V]) Do(ctx context.Context) (V, bool, error) { return l.collapser.await(ctx, l.key) }
func (lookup[K, V]) Ended(*flight.Result[V], bool)             {}

// Invalidate makes ctx's request scope forget the value for key, as is needed after a write.
func (c *Collapser[K, V]) Invalidate(ctx context.Context, key K) {
	if s := scope.From(ctx); s != nil {
		s.Forget(scope.Key{Owner: c, Name: key})
	}
}

// Close sends the keys that are waiting, and returns when every batch has ended.
func (c *Collapser[K, V]) Close() {
	c.mu.Lock()
	if c.closed = true; c.open != nil {
		c.dispatch()
	}
	c.mu.Unlock()
	c.batches.Wait()
}

// await is Get below the request cache. It reports whether v is fetch's own answer.
func (c *Collapser[K, V]) await(ctx context.Context, key K) (v V, fetched bool, err error) {
	if err := ctx.Err(); err != nil {
		return v, false, err
	}
	b := c.join(key)
	if b == nil {
		return v, false, c.named(ErrClosed)
	}
	if gone := ctx.Done(); gone == nil {
		<-b.done // cheaper than a select
	} else {
		select {
		case <-b.done:
		case <-gone:
			c.leave(ctx, b, key)
			return v, false, ctx.Err()
		}
	}

	if b.result.Err != nil {
		return v, false, b.result.Err
	}
	reply := &b.result.Value
	if err := reply.errors[key]; err != nil {
		return v, false, err
	}
	v, ok := reply.values[key]
	if !ok {
		return v, false, c.missing
	}
	return v, reply.fetched, nil
}

func (c *Collapser[K, V]) named(err error) error {
	return fmt.Errorf("seawall: %s: %w", c.cmd.Name(), err)
}
