// Package scope is the request cache: results remembered for as long as one context lives.
package scope

import (
	"context"
	"sync"

	"github.com/seawall-go/seawall/internal/flight"
	"github.com/seawall-go/seawall/internal/limit"
)

type contextKey struct{}

// A Key names a result. Both parts must be comparable.
type Key struct{ Owner, Name any }

// A Scope is a context that holds one request's results. It is safe for concurrent use.
type Scope struct {
	context.Context

	mu sync.Mutex
	// Each value is an *entry. Most requests have one at most, which needs no map.
	firstKey Key
	first    any
	rest     map[Key]any
}

// With returns ctx with a new, empty scope.
func With(ctx context.Context) context.Context { return &Scope{Context: ctx} }

// Value implements [context.Context].
func (s *Scope) Value(key any) any {
	if key == (contextKey{}) {
		return s
	}
	return s.Context.Value(key)
}

// String keeps fmt from reading the fields, which would be a race.
func (*Scope) String() string { return "seawall.WithRequestScope" }

// From returns ctx's scope, or nil.
func From(ctx context.Context) *Scope {
	s, _ := ctx.Value(contextKey{}).(*Scope)
	return s
}

// Forget drops a result. Those already waiting for it still get it.
func (s *Scope) Forget(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(key)
}

// get, put and remove need s.mu.
func (s *Scope) get(key Key) any {
	if e := s.rest[key]; e != nil || key != s.firstKey { // in this order, a key that cannot be hashed always panics
		return e
	}
	return s.first
}

func (s *Scope) put(key Key, e any) {
	switch s.remove(key); {
	case s.first == nil:
		s.firstKey, s.first = key, e
	case s.rest == nil:
		s.rest = map[Key]any{key: e}
	case len(s.rest)+1 < limit.ScopedResults:
		s.rest[key] = e
	}
}

func (s *Scope) remove(key Key) {
	if delete(s.rest, key); key == s.firstKey {
		s.firstKey, s.first = Key{}, nil
	}
}

// Work makes a result.
type Work[T any] interface {
	// Do reports whether its result may be remembered.
	Do(context.Context) (v T, keep bool, err error)
	// Ended is told how Do ended, and whether all its callers had left by then.
	Ended(result *flight.Result[T], unwanted bool)
}

type entry[T any, W Work[T]] struct {
	scope  *Scope
	key    Key
	work   W
	crew   flight.Crew
	ctx    context.Context
	done   chan struct{}
	result flight.Result[T]
	keep   bool // as Do said, until done is closed
	kept   bool // guarded by scope.mu
}

// Share returns the result under key. If there is none, and none on the way, it starts the work on
// another goroutine, where it lasts as long as any caller waits. hit means that another caller started it.
func Share[T any, W Work[T]](ctx context.Context, s *Scope, key Key, work W) (v T, hit bool, err error) {
	if err := ctx.Err(); err != nil {
		return v, false, err
	}
	e, hit, kept := join[T](ctx, s, key, work)
	if kept {
		return e.result.Value, true, nil
	}

	select {
	case <-e.done:
	case <-ctx.Done():
		s.mu.Lock()
		select {
		case <-e.done: // too late to leave: the work counts on this caller to take its result
			s.mu.Unlock()
		default:
			e.crew.Leave(ctx.Err())
			s.mu.Unlock()
			return v, false, ctx.Err()
		}
	}
	v, err = e.result.Get()
	return v, hit, err
}

// join finds or starts the entry for key. Unless its result is kept already, the caller is one of its crew.
func join[T any, W Work[T]](ctx context.Context, s *Scope, key Key, work W) (e *entry[T, W], hit, kept bool) {
	s.mu.Lock()
	defer s.mu.Unlock() // a key that cannot be hashed panics
	if e, ok := s.get(key).(*entry[T, W]); ok && (e.kept || e.crew.Join()) {
		return e, true, e.kept
	}
	e = &entry[T, W]{scope: s, key: key, work: work, done: make(chan struct{})}
	e.ctx = e.crew.Start(ctx)
	s.put(key, e)
	go e.run()
	return e, false, false
}

func (e *entry[T, W]) run() {
	e.result.Run(func() (v T, err error) {
		v, e.keep, err = e.work.Do(e.ctx)
		return v, err
	}, e.finish)
}

func (e *entry[T, W]) finish() {
	s := e.scope
	s.mu.Lock()
	unwanted := e.ctx.Err() != nil
	if e.kept = e.keep && !unwanted; !e.kept && s.get(e.key) == any(e) {
		s.remove(e.key)
	}
	close(e.done)
	s.mu.Unlock()
	e.work.Ended(&e.result, unwanted)
}
