// Package bulkhead limits how many calls run at once, with an optional first-in, first-out queue.
package bulkhead

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// ErrFull means that neither a slot nor a place in the queue was free.
var ErrFull = errors.New("bulkhead full")

// A Bulkhead is a resizable semaphore. The zero value admits nothing. It is safe for concurrent use.
//
// A slot is taken only by raising held from below limit. Wait announces itself in queued before it
// tries, and Release reads queued after lowering held, so a freed slot is never missed by both.
type Bulkhead struct {
	held          atomic.Int32
	limit, queued atomic.Int32

	mu      sync.Mutex
	room    int
	waiters *list.List // of chan int32, which gets the waiter's count of held slots

	_ [28]byte // fills the cache line, which every call writes to
}

// Resize sets the number of slots, and of places in the queue. Nobody is thrown out.
func (b *Bulkhead) Resize(limit, queue int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit.Store(int32(limit))
	b.room = queue
	b.serve()
}

// Size is what Resize last set.
func (b *Bulkhead) Size() (limit, queue int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int(b.limit.Load()), b.room
}

// Held is the number of slots taken.
func (b *Bulkhead) Held() int32 { return b.held.Load() }

// Queued is the number of waiters.
func (b *Bulkhead) Queued() int32 { return b.queued.Load() }

// Try takes a slot if one is free and nobody is waiting. It returns how many are then held, or 0.
func (b *Bulkhead) Try() (held int32) {
	if b.queued.Load() > 0 {
		return 0
	}
	return b.take()
}

func (b *Bulkhead) take() int32 {
	for {
		held := b.held.Load()
		if held >= b.limit.Load() {
			return 0
		}
		if b.held.CompareAndSwap(held, held+1) {
			return held + 1
		}
	}
}

// Wait is Try after waiting in the queue. It fails with ErrFull, or with ctx's error.
func (b *Bulkhead) Wait(ctx context.Context) (held int32, err error) {
	b.mu.Lock()
	if int(b.queued.Load()) >= b.room {
		b.mu.Unlock()
		return 0, ErrFull
	}
	if b.waiters == nil {
		b.waiters = list.New()
	}
	granted := make(chan int32, 1)
	place := b.waiters.PushBack(granted)
	b.queued.Add(1)
	b.serve()
	b.mu.Unlock()

	select {
	case held = <-granted:
		if ctx.Err() == nil {
			return held, nil
		}
		b.Release()
	case <-ctx.Done():
		b.mu.Lock()
		if len(granted) == 0 {
			b.waiters.Remove(place)
			b.queued.Add(-1)
		} else {
			b.held.Add(-1)
			b.serve()
		}
		b.mu.Unlock()
	}
	return 0, ctx.Err()
}

// Release frees a slot.
func (b *Bulkhead) Release() {
	b.held.Add(-1)
	if b.queued.Load() > 0 {
		b.serveLocking()
	}
}

func (b *Bulkhead) serveLocking() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.serve()
}

// serve hands free slots to waiters. b.mu is held.
func (b *Bulkhead) serve() {
	for b.queued.Load() > 0 {
		held := b.take()
		if held == 0 {
			return
		}
		b.waiters.Remove(b.waiters.Front()).(chan int32) <- held
		b.queued.Add(-1)
	}
}
