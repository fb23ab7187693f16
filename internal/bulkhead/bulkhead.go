// Package bulkhead holds the limits that a call must pass: a number of slots, a rate, and a number of slots
// that follows the latency. At each, calls wait in the same kind of queue. It serves them by priority and then
// fairly among tenants, and refuses the least important call of the heaviest tenant.
package bulkhead

import (
	"sync/atomic"
	"time"
)

// nearLimit is how many of the last slots are enough to show whose calls are filling a large bulkhead.
const nearLimit = 128

// A Bulkhead is a resizable semaphore. The zero value admits nothing. It is safe for concurrent use.
//
// A slot is taken only by raising held from below limit. Enter announces itself in queued before it
// tries, and Release reads queued after lowering held, so a freed slot is never missed by both.
type Bulkhead struct {
	held, limit atomic.Int32
	queue

	_ [24]byte // fills the cache line, which every call writes to
}

// Resize sets the number of slots, and of places in the queue. Nobody is thrown out.
func (b *Bulkhead) Resize(limit, queue int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit.Store(int32(limit))
	b.room = queue
	b.serve(b)
}

// Size is what Resize last set.
func (b *Bulkhead) Size() (limit, queue int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int(b.limit.Load()), b.room
}

// Held is the number of slots taken.
func (b *Bulkhead) Held() int32 { return b.held.Load() }

// Try takes a slot if more than half or more than nearLimit are free, when it cannot yet matter whose call this is. It returns how
// many are then held. If that is 0, the call goes on to [Bulkhead.Enter].
func (b *Bulkhead) Try() (held int32) {
	if b.queued.Load() > 0 {
		return 0
	}
	limit := b.limit.Load()
	return b.takeBelow(max(limit/2, limit-nearLimit))
}

// Release frees a slot. The pass is the one from Enter, or nil for a slot that Try took.
func (b *Bulkhead) Release(p *Pass) {
	if b.held.Add(-1); p != nil || b.queued.Load() > 0 {
		b.released(p)
	}
}

func (b *Bulkhead) released(p *Pass) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p != nil {
		b.tenants.finish(p.tenant, time.Since(p.since))
	}
	b.serve(b)
}

// Enter takes a slot, and waits for one if it may. It fails with [ErrFull], [ErrExpired] or the context's error.
func (b *Bulkhead) Enter(r Request) (*Pass, error) { return b.enter(b, newPass(r), r) }

func (b *Bulkhead) take(p *Pass) bool {
	p.Held = b.takeBelow(b.limit.Load())
	return p.Held != 0
}

func (b *Bulkhead) takeBelow(limit int32) int32 {
	for {
		held := b.held.Load()
		if held >= limit {
			return 0
		}
		if b.held.CompareAndSwap(held, held+1) {
			return held + 1
		}
	}
}

func (*Bulkhead) soonest(int) time.Duration { return 0 }
