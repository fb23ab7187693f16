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

// A Scope holds one request's results. It is safe for concurrent use.
type Scope struct {
	mu      sync.Mutex
	entries map[Key]any // each an *entry[T]
}

type entry[T any] struct {
	crew   *flight.Crew
	done   chan struct{}
	result flight.Result[T]
	keep   bool
}

// With returns ctx with a new, empty scope.
func With(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, new(Scope))
}

// From returns ctx's scope, or nil.
func From(ctx context.Context) *Scope {
	s, _ := ctx.Value(contextKey{}).(*Scope)
	return s
}

// Forget drops a result. Those already waiting for it still get it.
func (s *Scope) Forget(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.entries, key)
}

// Work makes a result.
type Work[T any] struct {
	// Do reports whether its result may be remembered.
	Do func(context.Context) (v T, keep bool, err error)
	// Ended, unless nil, is told how Do ended, and whether all its callers had left by then.
	Ended func(result *flight.Result[T], unwanted bool)
}

// Share returns the result under key. If there is none, and none on the way, it starts the work on
// another goroutine, where it lasts as long as any caller waits. hit means that another caller started it.
func Share[T any](ctx context.Context, s *Scope, key Key, work Work[T]) (v T, hit bool, err error) {
	if err := ctx.Err(); err != nil {
		return v, false, err
	}
	e, hit, kept := join(ctx, s, key, work)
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
func join[T any](ctx context.Context, s *Scope, key Key, work Work[T]) (e *entry[T], hit, kept bool) {
	s.mu.Lock()
	defer s.mu.Unlock() // a key that cannot be hashed panics
	if e, ok := s.entries[key].(*entry[T]); ok && (e.keep || e.crew.Join()) {
		return e, true, e.keep
	}
	return start(ctx, s, key, work), false, false
}

// start begins the work for a new entry. s.mu is held.
func start[T any](ctx context.Context, s *Scope, key Key, work Work[T]) *entry[T] {
	crew, ctx := flight.NewCrew(ctx)
	e := &entry[T]{crew: crew, done: make(chan struct{})}
	if s.entries == nil {
		s.entries = map[Key]any{}
	}
	if len(s.entries) < limit.ScopedResults {
		s.entries[key] = e
	}
	var keep bool
	go e.result.Run(func() (v T, err error) {
		v, keep, err = work.Do(ctx)
		return v, err
	}, func() {
		s.mu.Lock()
		unwanted := ctx.Err() != nil
		if e.keep = keep && !unwanted; !e.keep && s.entries[key] == any(e) {
			delete(s.entries, key)
		}
		close(e.done)
		s.mu.Unlock()
		if work.Ended != nil {
			work.Ended(&e.result, unwanted)
		}
	})
	return e
}
