package bulkhead

import (
	"container/list"
	"hash/maphash"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

const (
	// Usage halves every halfLife, or every halfLifeCalls calls if those take longer.
	halfLife      = time.Second
	halfLifeCalls = 16
	// forgetAfter is how long after the last call near the limit all usage is forgotten.
	forgetAfter = 10 * time.Second
	// minUsage is the least that is worth remembering.
	minUsage = 0.25

	// durationMemory is the number of calls over which their mean duration is taken.
	durationMemory = 32
	// spareWaiters lets a burst of important calls wait, however few others they would displace.
	spareWaiters = 16
	// maxCompared bounds the work of choosing among the tenants that wait. Beyond it they take turns.
	maxCompared = 32
)

// A tenant is one tenant's calls of one priority. Calls that name none are a tenant too.
type tenant struct {
	key
	running int
	used    float64 // by calls that ended lately, counted in calls of the mean duration

	fresh, retries list.List     // of *Pass: the calls that wait, oldest first
	turn           *list.Element // in its class's turns, while calls wait
}

// A key has a hash in place of the tenant's name, so that its size does not depend on the caller.
type key struct {
	hash uint64
	rank stream.Priority
}

func (t *tenant) waiting() int    { return t.fresh.Len() + t.retries.Len() }
func (t *tenant) usage() float64  { return t.used + float64(t.running) }
func (t *tenant) demand() float64 { return t.usage() + float64(t.waiting()) }

func (t *tenant) line(p *Pass) *list.List {
	if p.retry {
		return &t.retries
	}
	return &t.fresh
}

// A class is the tenants of one priority.
type class struct {
	turns    list.List // of *tenant: those with calls that wait, the longest unserved first
	waiting  int
	heaviest *tenant
}

// tenants knows who has used a limit lately, and orders the calls that wait for it.
type tenants struct {
	seed    maphash.Seed
	byKey   map[key]*tenant
	classes [stream.NumPriorities]class

	meanDuration float64
	calls        int // started and not finished, or waiting
	started      int // since usage was last halved
	halved, seen time.Time
}

func newTenants() *tenants { return &tenants{seed: maphash.MakeSeed(), byKey: map[key]*tenant{}} }

func (ts *tenants) class(t *tenant) *class { return &ts.classes[t.rank.Index()] }

// find returns the tenant of a call that has just come.
func (ts *tenants) find(name string, rank stream.Priority, now time.Time) *tenant {
	switch {
	case now.Sub(ts.seen) >= forgetAfter:
		ts.fade(0, now)
	case now.Sub(ts.halved) >= halfLife && ts.started >= halfLifeCalls:
		ts.fade(0.5, now)
	}
	ts.seen = now
	k := key{maphash.String(ts.seed, name), rank}
	t := ts.byKey[k]
	if t == nil {
		for len(ts.byKey) >= limit.IdleTenants+ts.calls { // the lightest are forgotten first
			ts.fade(0.5, now)
		}
		t = &tenant{key: k}
		ts.byKey[k] = t
	}
	return t
}

func (ts *tenants) fade(keep float64, now time.Time) {
	ts.halved, ts.started = now, 0
	for i := range ts.classes {
		ts.classes[i].heaviest = nil
	}
	for k, t := range ts.byKey {
		if t.used *= keep; t.demand() < minUsage {
			delete(ts.byKey, k)
		} else {
			ts.weigh(t)
		}
	}
}

func (ts *tenants) weigh(t *tenant) {
	if c := ts.class(t); c.heaviest == nil || t.usage() > c.heaviest.usage() {
		c.heaviest = t
	}
}

// start counts a call that has passed the limit.
func (ts *tenants) start(t *tenant) {
	t.running++
	ts.calls++
	ts.started++
	ts.weigh(t)
}

// finish charges for a call by how long it held its slot, so that few slow calls weigh as much as many fast ones.
func (ts *tenants) finish(t *tenant, held time.Duration) {
	t.running--
	ts.calls--
	duration := float64(max(held, 1))
	if ts.meanDuration == 0 {
		ts.meanDuration = duration
	}
	ts.meanDuration += (duration - ts.meanDuration) / durationMemory
	t.used += duration / ts.meanDuration
	ts.weigh(t)
}

// outranks reports whether another of t's calls would have its turn at the expense of less important calls,
// or of a heavier tenant.
func (ts *tenants) outranks(t *tenant) bool {
	own := ts.class(t)
	for _, lower := range ts.classes[:t.rank.Index()] {
		if lower.heaviest != nil && float64(own.waiting) < lower.heaviest.usage()+spareWaiters {
			return true
		}
	}
	return ts.isLight(t)
}

// differs reports whether another priority is in use beside t's, or a tenant that is heavier by more than chance.
func (ts *tenants) differs(t *tenant) bool {
	for i := range ts.classes {
		if other := ts.classes[i].heaviest; other != nil && (other.rank != t.rank || other.usage() > 2*t.demand()+spareWaiters) {
			return true
		}
	}
	return false
}

// forgetBelow is for when a call of that priority has waited in vain, so less important calls are no longer in its way.
func (ts *tenants) forgetBelow(rank stream.Priority) {
	for i := range rank.Index() {
		if c := &ts.classes[i]; c.heaviest != nil {
			c.heaviest.used, c.heaviest = 0, nil
		}
	}
}

func (ts *tenants) isLight(t *tenant) bool {
	heaviest := ts.class(t).heaviest
	return heaviest != nil && t.demand()+1 < heaviest.usage()
}

// ahead is the least number of waiting calls that would be served before another of t's.
func (ts *tenants) ahead(t *tenant) (calls int) {
	if calls = ts.class(t).waiting; ts.isLight(t) {
		calls = t.waiting()
	}
	for i := t.rank.Index() + 1; i < len(ts.classes); i++ {
		calls += ts.classes[i].waiting
	}
	return calls
}

func (ts *tenants) push(p *Pass) {
	t, c := p.tenant, ts.class(p.tenant)
	if t.turn == nil {
		t.turn = c.turns.PushBack(t)
	}
	p.place = t.line(p).PushBack(p)
	c.waiting++
	ts.calls++
}

func (ts *tenants) remove(p *Pass) {
	t, c := p.tenant, ts.class(p.tenant)
	t.line(p).Remove(p.place)
	p.place = nil
	c.waiting--
	ts.calls--
	if t.waiting() > 0 {
		c.turns.MoveToBack(t.turn)
	} else {
		c.turns.Remove(t.turn)
		t.turn = nil
	}
}

// first is the call to serve next: the oldest of the lightest tenant, at the highest priority. Some call must be waiting.
func (ts *tenants) first() *Pass {
	i := len(ts.classes) - 1
	for ts.classes[i].waiting == 0 {
		i--
	}
	t := best(ts.classes[i].turns.Front(), (*list.Element).Next, func(t *tenant) float64 { return -t.usage() })
	fresh, retry := passAt(t.fresh.Front()), passAt(t.retries.Front())
	if fresh == nil || retry != nil && retry.since.Before(fresh.since) {
		return retry
	}
	return fresh
}

// last is the call to refuse next: the newest retry, or else call, of the heaviest tenant at the lowest priority.
func (ts *tenants) last() *Pass {
	i := 0
	for ts.classes[i].waiting == 0 {
		i++
	}
	t := best(ts.classes[i].turns.Back(), (*list.Element).Prev, (*tenant).demand)
	if heaviest := ts.classes[i].heaviest; heaviest != nil && heaviest.waiting() > 0 && heaviest.demand() > t.demand() {
		t = heaviest
	}
	if t.retries.Len() > 0 {
		return passAt(t.retries.Back())
	}
	return passAt(t.fresh.Back())
}

// best returns the first tenant with the highest score, among those from e onwards.
func best(e *list.Element, step func(*list.Element) *list.Element, score func(*tenant) float64) *tenant {
	chosen := e.Value.(*tenant)
	for range maxCompared {
		if e = step(e); e == nil {
			break
		}
		if t := e.Value.(*tenant); score(t) > score(chosen) {
			chosen = t
		}
	}
	return chosen
}

func passAt(e *list.Element) *Pass {
	if e == nil {
		return nil
	}
	return e.Value.(*Pass)
}
