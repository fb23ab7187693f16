// Package lastgood keeps the last good answer for each key, and gives it when the dependency cannot answer.
//
//	prices := lastgood.New[string, int](cmd, nil)
//	answer, err := prices.Do(ctx, sku, func(ctx context.Context) (int, error) { return fetchPrice(ctx, sku) })
//
// It is a fallback, and saves no calls. Each tenant, as named by [seawall.WithTenant], has answers of its own.
package lastgood

import (
	"context"
	"errors"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

// Options bound a [Cache]. A field that is not positive has its default.
type Options struct {
	// MaxEntries is how many answers are kept, for all tenants together. The least recently used goes first.
	// Default: 10,000.
	MaxEntries int
	// MaxAge is how old an answer may be and still be given. Default: 1 hour.
	MaxAge time.Duration
}

// An Answer is a value, and whether it is stale.
type Answer[V any] struct {
	// Value is shared with later callers, so it must not be changed.
	Value V
	// Stale means that the call failed, and Value is from an earlier one.
	Stale bool
	// Age is the time since that earlier call began, and Cause is this one's error. Both are zero unless Stale.
	Age   time.Duration
	Cause error
}

// A Cache holds the last good answers of one command. It is safe for concurrent use, and needs no closing.
type Cache[K comparable, V any] struct {
	cmd     *seawall.Command
	maxAge  time.Duration
	mu      sync.Mutex // makes one step of comparing an entry and replacing it
	entries *lru.Cache[tenantKey[K], entry[V]]
}

type tenantKey[K comparable] struct {
	tenant string
	key    K
}

type entry[V any] struct {
	value V
	good  bool      // otherwise the dependency has since answered with an error, such as "no such thing"
	asked time.Time // when its call began
}

// New returns a cache for cmd's answers. options may be nil.
func New[K comparable, V any](cmd *seawall.Command, options *Options) *Cache[K, V] {
	o := Options{MaxEntries: 10_000, MaxAge: time.Hour}
	if options != nil && options.MaxEntries > 0 {
		o.MaxEntries = options.MaxEntries
	}
	if options != nil && options.MaxAge > 0 {
		o.MaxAge = options.MaxAge
	}
	entries, _ := lru.New[tenantKey[K], entry[V]](o.MaxEntries) // it fails only if the size is not positive
	return &Cache[K, V]{cmd: cmd, maxAge: o.MaxAge, entries: entries}
}

// Do is [seawall.Do], with the last good answer for key as the fallback. If there is none, it returns the call's error.
func (c *Cache[K, V]) Do(ctx context.Context, key K, fn func(context.Context) (V, error)) (Answer[V], error) {
	id, asked := tenantKey[K]{label.TenantOf(ctx), key}, time.Now()
	var failure error
	answer, err := seawall.Do(ctx, c.cmd, func(ctx context.Context) (Answer[V], error) {
		value, err := fn(ctx)
		return Answer[V]{Value: value}, err
	}, seawall.Fallback(func(_ context.Context, cause error) (Answer[V], error) {
		failure = cause
		return c.recall(id, cause, stream.Stale)
	}))
	switch {
	case err == nil && !answer.Stale:
		c.store(id, entry[V]{answer.Value, true, asked})
	case err != nil && failure != nil:
		err = failure // without the words about a fallback that failed
	case err != nil && c.isAnswer(ctx, err):
		c.outdate(id, asked, err)
	}
	return answer, err
}

// DoGuarded is Do for a function whose calls the command guards already, through an adapter. It makes no call of its
// own, and gives the last good answer after any error that Do would count as a failure.
func (c *Cache[K, V]) DoGuarded(ctx context.Context, key K, fn func(context.Context) (V, error)) (Answer[V], error) {
	id, asked := tenantKey[K]{label.TenantOf(ctx), key}, time.Now()
	value, err := fn(ctx)
	switch {
	case err == nil:
		c.store(id, entry[V]{value, true, asked})
	case c.isAnswer(ctx, err):
		c.outdate(id, asked, err)
	case !errors.Is(ctx.Err(), context.Canceled) && c.cmd.Settings().Fallbacks == seawall.On:
		return c.recall(id, err, stream.Stale|stream.FallbackSuccess)
	}
	return Answer[V]{Value: value}, err
}

// Forget drops the answer for key and ctx's tenant, as after a write that has made it wrong.
func (c *Cache[K, V]) Forget(ctx context.Context, key K) {
	c.store(tenantKey[K]{label.TenantOf(ctx), key}, entry[V]{asked: time.Now()})
}

// outdate drops the value that an answer with an error has replaced, unless that says that nothing has changed.
func (c *Cache[K, V]) outdate(id tenantKey[K], asked time.Time, answer error) {
	if diagnose.Read(answer).Cause != diagnose.NotModified {
		c.store(id, entry[V]{asked: asked})
	}
}

// store keeps e, unless a call that began later has already ended.
func (c *Cache[K, V]) store(id tenantKey[K], e entry[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A key with no answer gets no entry, or lookups of missing things would push out the good ones.
	if old, ok := c.entries.Peek(id); ok && !old.asked.After(e.asked) || !ok && e.good {
		c.entries.Add(id, e)
	}
}

// recall returns the last good answer and counts it, or else returns cause.
func (c *Cache[K, V]) recall(id tenantKey[K], cause error, count stream.Kind) (Answer[V], error) {
	e, _ := c.entries.Get(id)
	age := time.Since(e.asked)
	if !e.good || age > c.maxAge {
		return Answer[V]{}, cause
	}
	c.cmd.Record(stream.Record{Kind: count})
	return Answer[V]{Value: e.value, Stale: true, Age: age, Cause: cause}, nil
}

// isAnswer reports whether err is the dependency's word on the key.
func (c *Cache[K, V]) isAnswer(ctx context.Context, err error) bool {
	if ctx.Err() != nil {
		return false
	}
	facts := diagnose.Read(err)
	if classify := c.cmd.Settings().Classify; classify != nil && !facts.Marked && facts.Refusal == nil && !facts.Local {
		if kind := classify(err); kind != 0 {
			return kind != stream.Failure
		}
	}
	return facts.Answer != 0 || facts.Marked
}
