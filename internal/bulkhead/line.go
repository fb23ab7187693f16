package bulkhead

import (
	"context"
	"time"
)

// A Line puts waiting calls in the same order as a queue does, for a limit that has its own lock and decides for
// itself how long they wait. Each call carries a T. The zero value is ready. It is not safe for concurrent use.
type Line[T any] struct {
	tenants *tenants
	waiting map[*Pass]T
}

// NewPass reads a call's labels, for a [Line]. That may run an adapter's code, so no lock may be held.
func NewPass(ctx context.Context) *Pass { return newPass(Request{Context: ctx}) }

// Len is the number of calls that wait.
func (l *Line[T]) Len() int { return len(l.waiting) }

// Meet takes a call that has just come. It must come before any other use of p.
func (l *Line[T]) Meet(p *Pass) {
	if l.tenants == nil {
		l.tenants, l.waiting = newTenants(), map[*Pass]T{}
	}
	p.since = time.Now()
	p.tenant = l.tenants.find(p.name, p.rank, p.since)
}

// Outranks reports whether the limit has lately served calls that matter less than p.
func (l *Line[T]) Outranks(p *Pass) bool { return l.tenants.outranks(p.tenant) }

// Push makes p wait.
func (l *Line[T]) Push(p *Pass, v T) {
	l.tenants.push(p)
	l.waiting[p] = v
}

// Remove takes p out of the line, if it is there.
func (l *Line[T]) Remove(p *Pass) {
	if p.place != nil {
		l.tenants.remove(p)
		delete(l.waiting, p)
	}
}

// First is the call to serve next. With newest, it is the newest call of that call's tenant. Some call must be waiting.
func (l *Line[T]) First(newest bool) T {
	p := l.tenants.first()
	if newest {
		p = passAt(p.tenant.line(p).Back())
	}
	return l.waiting[p]
}

// Last is the call to refuse next. Some call must be waiting.
func (l *Line[T]) Last() T { return l.waiting[l.tenants.last()] }

// Start counts a call that has passed the limit.
func (l *Line[T]) Start(p *Pass) {
	p.since = time.Now()
	l.tenants.start(p.tenant)
}

// Finish counts its end.
func (l *Line[T]) Finish(p *Pass) { l.tenants.finish(p.tenant, time.Since(p.since)) }
