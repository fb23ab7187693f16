package breaker

import (
	"maps"
	"slices"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// untriedErrors is the lead of errors, among calls of which too little is known, that stops such calls.
	// So it is about the most that labels can cost in a total outage.
	untriedErrors = 64
	// untriedErrorsHeld takes its place while such calls would only be held, and so may outlast a blip.
	untriedErrorsHeld = 12
	// maxWorking is how many more errors a part is allowed while calls mostly work. Otherwise noise would now and
	// then cut off one of the many parts that work.
	maxWorking = 2

	// A tree is dropped once successes have made up for its excess of errors, at calmShare of their usual weight.
	calmShare = 0.25
	minExcess = 2  // that it starts with, so that it outlasts one success
	maxExcess = 12 // so that it does not long outlast an outage

	// partMemory is how long a closed circuit remembers, at the least, a part that is not called.
	partMemory = 30 * time.Second
)

// A tree knows which of a command's calls are failing, so that the rest can be served while the policy
// refuses or holds calls. It exists only while there are errors. The breaker's lock guards it.
//
// A call belongs to two parts at each level of its operation: one for all tenants, and one for its own.
// The narrowest that has evidence decides whether it is cut off.
type tree struct {
	parts, older map[uint64]*part // a part moves back from older when it is called
	agedAt       time.Duration

	untried part    // stands for the calls that are neither cut off nor known to work
	working float32 // the lead of successes in this trouble over the errors of parts that were working
	excess  float32
	only    *part // the one that has had all the errors, if any has
	errors  int
	hanging bool // calls get no answer, so those in flight are suspect

	troubled bool // the policy is refusing or holding calls
	since    time.Duration
	// doubtedAt is when a call last met a part that is cut off, and failedAt when such a call last failed.
	doubtedAt, failedAt, servedAt time.Duration
}

// A branch is a call's parts, the widest first.
type branch struct{ shared, own [maxLevels]*part }

func newTree(now time.Duration) *tree {
	return &tree{parts: map[uint64]*part{}, agedAt: now, excess: minExcess}
}

// setTroubled starts the evidence for each trouble afresh: a part must show that it still works.
func (t *tree) setTroubled(troubled bool, now time.Duration) {
	if troubled && !t.troubled {
		t.since, t.untried, t.working, t.doubtedAt = now, part{}, 0, 0
	}
	t.troubled = troubled
}

func (t *tree) find(key uint64) *part {
	p := t.parts[key]
	if p == nil {
		if p = t.older[key]; p != nil {
			delete(t.older, key)
			t.parts[key] = p
		}
	}
	return p
}

// grow returns a call's branch, and adds the parts that it lacks.
func (t *tree) grow(l *labels, now time.Duration) (b branch) {
	if len(t.parts)+2*maxLevels > limit.Parts/2 || !t.troubled && now > t.agedAt+partMemory {
		t.parts, t.older, t.agedAt = map[uint64]*part{}, t.parts, now
	}
	var shared, own *part
	for i := range l.levels {
		shared = t.add(l.keys[i], i > 0 && i == l.levels-1, shared, nil)
		own = t.add(l.ownKey(i), i > 0 && i == l.levels-1, own, shared)
		b.shared[i], b.own[i] = shared, own
	}
	return b
}

func (t *tree) add(key uint64, whole bool, parent, shared *part) *part {
	p := t.find(key)
	if p == nil {
		p = &part{whole: whole, failedAt: -1, servedAt: -1}
		t.parts[key] = p
	}
	p.parent, p.shared = parent, shared
	return p
}

// weigh completes a scale from the root of the tree.
func (t *tree) weigh(s scale) scale {
	root := t.find(0)
	s.manyTenants = root != nil && root.varied(s)
	s.credit = t.working
	return s
}

// isCut keeps a part cut off until the circuit closes, as the policy decides, unless it has recovered while
// another has not.
func (t *tree) isCut(p *part) bool {
	if p.cut && p.failedAt <= p.servedAt && p.servedAt < t.failedAt && !p.failing(t.weigh(scale{})) {
		p.cut = false
	}
	return p.cut
}

// judge returns the narrowest part that stops a call, or nil. Then works says whether it is known to work.
// If a call that is stopped would only be held, that takes less evidence, until some calls are seen to work.
func (t *tree) judge(l *labels, holds bool) (stop *part, works bool) {
	leaf := t.find(l.ownKey(l.levels - 1))
	if leaf != nil && t.isCut(leaf) {
		return leaf, false
	}
	budget := float32(untriedErrors)
	if holds = holds && t.working == 0; holds {
		budget = untriedErrorsHeld
	}
	switch stop, since := t.descend(l, t.weigh(scale{waiting: true, hanging: t.hanging, holds: holds})); {
	case stop != nil:
		return stop, false
	case leaf != nil && leaf.calls.lead < 0 && leaf.servedAt >= since:
		return nil, true
	case t.untried.calls.lead+t.untried.calls.waiting >= budget:
		return &t.untried, false
	default:
		return nil, false
	}
}

// descend returns the narrowest of a call's parts that is failing, unless one within it is working. It also
// returns when the last of them was cut off, since a success from before then proves nothing.
func (t *tree) descend(l *labels, s scale) (stop *part, since time.Duration) {
	since = t.since
	for i := range l.levels {
		for _, key := range [...]uint64{l.keys[i], l.ownKey(i)} {
			switch p := t.find(key); {
			case p == nil:
			case t.isCut(p) || p.failing(s):
				if p.setName(l, i); p.cut {
					since = max(since, p.cutAt)
				}
				if stop == nil || p.within(stop) {
					stop = p
				}
			case stop != nil && p.calls.lead < 0 && p.within(stop):
				stop = nil
			}
		}
	}
	return stop, since
}

// blame appends the scores that an error on the branch counts against.
func (b *branch) blame(scores []*score, levels int) []*score {
	own, shared := true, true
	for i := levels - 1; i >= 0; i-- {
		scores = append(scores, &b.own[i].calls, &b.shared[i].calls)
		if own {
			scores = append(scores, &b.own[i].operations)
			if own = b.own[i].passes(); own {
				scores = append(scores, &b.shared[i].tenants)
			}
		}
		if shared = shared && (own || i < levels-1); shared {
			scores = append(scores, &b.shared[i].operations)
			shared = b.shared[i].passes()
		}
	}
	return scores
}

// try notes that a call of which too little is known has been sent, and returns the scores that wait for it.
func (t *tree) try(l *labels, now time.Duration) []*score {
	b := t.grow(l, now)
	scores := b.blame([]*score{&t.untried.calls}, l.levels)
	for _, s := range scores {
		s.waiting++
	}
	return scores
}

// succeed counts a success of a call that was sent at the given time.
func (t *tree) succeed(l *labels, sent, now time.Duration, weight float32) {
	if stop, works := t.judge(l, false); sent >= t.since && (stop == nil || !stop.cut) {
		if t.working = min(t.working+weight, maxWorking); !works {
			t.untried.calls.succeed(weight, untriedErrors)
		}
	}
	t.excess, t.servedAt = max(t.excess-calmShare*weight, 0), now
	b := t.grow(l, now)
	for i := range l.levels {
		for _, p := range [...]*part{b.shared[i], b.own[i]} {
			p.succeed(weight)
			p.servedAt, p.cut = max(p.servedAt, sent), p.cut && (t.troubled || p.failing(t.weigh(scale{})))
		}
	}
}

// fail counts an error. scores is what try returned for the call, or nil.
func (t *tree) fail(l *labels, scores []*score, sent, now time.Duration) {
	switch stop, works := t.judge(l, false); {
	case stop != nil && stop.cut:
		t.failedAt = now
	case works:
		t.working = max(t.working-1, 0)
	case sent >= t.since:
		t.untried.calls.lead++
		t.untried.failedAt = now
	}
	t.excess = min(t.excess+1, maxExcess)
	b := t.grow(l, now)
	if len(scores) == 0 {
		scores = b.blame(make([]*score, 0, 5*maxLevels), l.levels)
	} else {
		scores = scores[1:] // untried has been counted
	}
	for _, s := range scores {
		s.lead++
	}
	for i := range l.levels {
		for _, p := range [...]*part{b.shared[i], b.own[i]} {
			if p.failedAt = now; p.failing(t.weigh(scale{})) {
				p.setName(l, i)
				t.cut(p, now)
			}
		}
	}
	if t.errors++; t.errors == 1 {
		t.only = b.own[l.levels-1]
		t.only.setName(l, l.levels-1)
	} else if t.only != b.own[l.levels-1] {
		t.only = nil
	}
}

func (t *tree) cut(p *part, now time.Duration) {
	if !p.cut {
		p.cut, p.cutAt = true, now
	}
	p.calledAt, t.doubtedAt = now, now
}

// tripped cuts off a part that has had all the errors, however few the policy needed.
func (t *tree) tripped(now time.Duration) {
	if t.setTroubled(true, now); t.only != nil {
		t.only.calls.lead = max(t.only.calls.lead, failingCalls)
		t.cut(t.only, now)
	}
}

// over reports whether calls are being served, and none has been in doubt for the time given or since the
// trouble began.
func (t *tree) over(now, quiet time.Duration) bool {
	return t.troubled && t.servedAt > max(t.doubtedAt, t.since) &&
		(now > max(t.doubtedAt, t.since)+quiet || t.doubtedAt == 0 && t.excess == 0)
}

// cutOff names the parts that are cut off, and were called within the time given of the last such call.
func (t *tree) cutOff(within time.Duration) Parts {
	if t.untried.calls.lead >= untriedErrors {
		return nil
	}
	all := slices.AppendSeq(slices.Collect(maps.Values(t.parts)), maps.Values(t.older))
	return names(slices.DeleteFunc(all, func(p *part) bool { return !t.isCut(p) || p.calledAt+within < t.doubtedAt }))
}
