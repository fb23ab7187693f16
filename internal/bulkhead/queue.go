package bulkhead

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// The reasons for which a limit refuses a call.
var (
	ErrFull    = errors.New("no room to wait")
	ErrExpired = errors.New("waited too long")
)

// Refused reports whether err is one of those, and not a context's.
func Refused(err error) bool { return errors.Is(err, ErrFull) || errors.Is(err, ErrExpired) }

// A Request is a call that asks to pass a limit.
type Request struct {
	// Context has the call's priority and tenant. If it ends, so does the wait.
	Context context.Context
	// Patience is how long the call may wait. A hedge has none.
	Patience time.Duration
	// NoDeadline says that it is not known how long the caller will wait, so a [Limiter] takes that to be brief.
	NoDeadline bool
	// Retry says that the call has had an attempt, so that it is refused before its tenant's other calls.
	Retry bool
	// Watcher, unless nil, is told when the call begins to wait, with false, and when that ends, with true.
	// It is the call's ticket, to which waiting means waiting for the dependency.
	Watcher interface{ SetWaiting(bool) }
}

// A Pass is a call's place in a queue, and then what it was given there.
type Pass struct {
	// Held is the number of slots that were held, with this one.
	Held int32
	// Waited says that the call had to wait.
	Waited bool
	// Lag is how long a server's call then waited for a processor, which is a part of its latency to a [Limiter].
	Lag time.Duration
	// Serving is the context for the rest of a server's call, if it is from a [Limiter].
	Serving *Serving

	retry  bool
	name   string
	rank   stream.Priority
	tenant *tenant
	since  time.Time // when it joined the queue, and then when it passed

	place   *list.Element // nil unless it is waiting
	granted chan bool

	route  *Route // nil unless it is from a Limiter
	slot   int    // its place in the route's held, from 1, or 0 if it does not count against the limit
	exempt bool   // it never did

	outer  *Serving  // the request that a client's call is made for, or nil
	cameAt time.Time // when it came to a Limiter
}

// newPass reads the labels, which may run an adapter's code, and so must come before any lock.
func newPass(r Request) *Pass {
	return &Pass{retry: r.Retry, name: label.TenantOf(r.Context), rank: label.PriorityOf(r.Context)}
}

// A supply is what the calls in a queue wait for.
type supply interface {
	// take gives p a slot or a token, if there is one. The queue's lock is held.
	take(p *Pass) bool
	// soonest is the least time until a call with that many ahead of it could pass. The queue's lock is held.
	soonest(ahead int) time.Duration
	// Release takes back what take gave, if that can be done.
	Release(p *Pass)
}

// A queue decides which calls wait for a supply, and in what order they get it.
//
// A limit with no room would go to whoever asks most often. So even then a call may wait, if the limit has
// lately served less important calls or a heavier tenant. Calls that are all alike never wait there.
type queue struct {
	mu      sync.Mutex
	queued  atomic.Int32
	elastic bool // room is not a Queue that a user set, so it binds only the calls that outrank none
	room    int
	tenants *tenants // nil until a call comes near the limit
}

// Queued is the number of calls that wait.
func (q *queue) Queued() int32 { return q.queued.Load() }

func (q *queue) enter(s supply, p *Pass, r Request) (*Pass, error) {
	q.mu.Lock()
	q.meet(p, time.Now())
	err := q.join(s, p, r.Patience)
	q.mu.Unlock()
	if err == nil && p.Waited {
		err = q.wait(s, p, r)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// meet finds p's tenant. q.mu is held, as it is for the other methods that do not take it.
func (q *queue) meet(p *Pass, now time.Time) {
	if q.tenants == nil {
		q.tenants = newTenants()
	}
	p.since, p.tenant = now, q.tenants.find(p.name, p.rank, now)
}

// join lets p pass, gives it a place in the queue, or refuses it.
func (q *queue) join(s supply, p *Pass, patience time.Duration) error {
	if q.queued.Load() == 0 && s.take(p) {
		q.tenants.start(p.tenant)
		return nil
	}
	if patience <= s.soonest(q.tenants.ahead(p.tenant)) || !q.makeRoom(p) {
		return ErrFull
	}
	p.Waited, p.granted = true, make(chan bool, 1)
	q.tenants.push(p)
	q.queued.Add(1)
	q.serve(s)
	return nil
}

// makeRoom reports whether p may wait. It refuses a waiting call in its place, if that one matters less.
func (q *queue) makeRoom(p *Pass) bool {
	queued := int(q.queued.Load())
	if queued < q.room || (q.room == 0 || q.elastic) && queued < limit.Waiters && q.tenants.outranks(p.tenant) {
		return true
	}
	if queued == 0 {
		return false
	}
	last := q.tenants.last()
	if !last.yieldsTo(p) {
		return false
	}
	q.answer(last, false)
	return true
}

// yieldsTo reports whether p, which is waiting, should give its place to a newcomer.
func (p *Pass) yieldsTo(newcomer *Pass) bool {
	switch {
	case p.rank != newcomer.rank:
		return p.rank < newcomer.rank
	case p.tenant != newcomer.tenant:
		return p.tenant.demand() > newcomer.tenant.demand()+1
	default:
		return p.retry && !newcomer.retry
	}
}

// serve hands what the supply has to the calls that wait.
func (q *queue) serve(s supply) {
	for q.queued.Load() > 0 {
		p := q.tenants.first()
		if !s.take(p) {
			return
		}
		q.answer(p, true)
	}
}

// answer ends p's wait.
func (q *queue) answer(p *Pass, granted bool) {
	q.tenants.remove(p)
	q.queued.Add(-1)
	if granted {
		p.since = time.Now()
		q.tenants.start(p.tenant)
	}
	p.granted <- granted
}

func (q *queue) wait(s supply, p *Pass, r Request) error {
	if r.Watcher != nil {
		r.Watcher.SetWaiting(false)
		defer r.Watcher.SetWaiting(true)
	}
	expiry := time.NewTimer(r.Patience)
	defer expiry.Stop()
	granted, refusal := false, ErrFull
	select {
	case granted = <-p.granted:
	case <-r.Context.Done():
		granted = q.leave(p)
	case <-expiry.C:
		granted, refusal = q.leave(p), ErrExpired
	}
	switch err := r.Context.Err(); {
	case err != nil && granted:
		s.Release(p)
		return err
	case err != nil:
		return err
	case granted:
		return nil
	default:
		return refusal
	}
}

// leave takes p out of the queue, and reports whether it had just been let through.
func (q *queue) leave(p *Pass) (granted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if p.place != nil {
		q.answer(p, false)
	}
	return <-p.granted
}
