package breaker

import (
	"cmp"
	"slices"
	"time"

	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// failingCalls is the lead of errors that cuts off one operation.
	failingCalls = 3
	// failingOperations cuts off a group of operations. Each adds at most one error in a row, so a few that fail
	// cannot cut off the rest.
	failingOperations = 12
	// failingTenants likewise cuts off an operation for every tenant.
	failingTenants = 8
	// maxCredit is how many errors a part's successes can make up for, so that noise does not cut it off.
	maxCredit = 9
)

// A score is the lead of errors over successes in some calls.
type score struct {
	lead    float32
	waiting float32 // calls that were sent since the last success, and may be hanging
}

// A part is an operation, or all that share a prefix, for one tenant or for all.
type part struct {
	whole  bool  // it is one operation
	parent *part // with one label less
	shared *part // the same for all tenants, or nil if it is that

	// calls counts every outcome. The other two leave out the errors that a narrower part explains.
	calls, operations, tenants score
	passed                     bool // it has passed an error on to its parent since its last success

	cut                bool          // it has failed, and has not yet been shown to work
	cutAt, calledAt    time.Duration // on the bus's clock, like the rest
	failedAt, servedAt time.Duration // when its last error ended, and its last success was sent

	operation, tenant string // set once it may be shown
	refusal, basis    *Refusal
}

// A scale says which errors are weighed against a part. The zero scale has only those that have happened.
type scale struct {
	waiting     bool    // a call in flight counts as an error where errors lead
	hanging     bool    // and also where they do not
	holds       bool    // calls would only be held, so one error is enough for an operation
	manyTenants bool    // so many tenants are failing that the trouble is not a tenant's
	credit      float32 // more errors that are allowed, since other calls work
}

func (s scale) reaches(of score, threshold float32) bool {
	if s.hanging || s.waiting && of.lead > 0 {
		return of.lead+of.waiting >= threshold
	}
	return of.lead >= threshold
}

// varied reports whether the part's errors come from enough tenants to speak for all that it has.
func (p *part) varied(s scale) bool {
	return p.shared != nil || s.manyTenants || s.reaches(p.tenants, failingTenants)
}

// failing reports whether the part's errors are enough, and varied enough, to speak for all its calls.
func (p *part) failing(s scale) bool {
	switch {
	case !p.varied(s):
		return false
	case p.whole && s.holds && p.calls.lead >= 1:
		return true
	case p.whole:
		return s.reaches(p.calls, failingCalls+s.credit)
	case p.shared != nil && s.reaches(p.shared.operations, failingOperations):
		return s.reaches(p.operations, failingCalls+s.credit) // the tenant need only show that it is affected
	default:
		return s.reaches(p.operations, failingOperations)
	}
}

// within reports whether p is a part of wider, which comes before it in a branch. All tenants' calls never
// are of one tenant's.
func (p *part) within(wider *part) bool { return p.shared != nil || wider.shared == nil }

// passes counts an error that has reached the part, and reports whether it also counts against wider ones.
func (p *part) passes() bool {
	first := !p.passed && !p.cut
	p.passed = true
	return first
}

func (p *part) succeed(weight float32) {
	p.passed = false
	p.calls.succeed(weight, failingCalls)
	p.operations.succeed(weight, failingOperations)
	p.tenants.succeed(weight, failingTenants)
}

// succeed first forgets all but one of the errors beyond threshold, so that a long outage ends as fast as a short one.
func (s *score) succeed(weight, threshold float32) {
	*s = score{lead: max(min(s.lead, threshold+1)-weight, -maxCredit)}
}

func (p *part) setName(l *labels, level int) {
	if p.operation != "" || p.tenant != "" {
		return
	}
	if p.operation = l.name(level); p.shared != nil && l.tenant != "" {
		p.tenant = "tenant " + label.Clean(l.tenant)
	}
}

// name leaves out the tenant if the operation is working for nobody, and the operation if nothing is
// working for the tenant.
func (p *part) name() string {
	if p.tenant == "" || p.operation != "" && p.shared.servedAt < p.cutAt {
		return p.operation
	}
	root := p
	for root.parent != nil {
		root = root.parent
	}
	if p.operation == "" || root.servedAt < p.cutAt {
		return p.tenant
	}
	return p.operation + " from " + p.tenant
}

// refuse returns the circuit's refusal with the part's name in it, if there is a part.
func (p *part) refuse(basis *Refusal) *Refusal {
	if p == nil {
		return basis
	}
	if p.basis != basis {
		p.basis, p.refusal = basis, new(*basis)
		p.refusal.CutOff = p.name()
	}
	return p.refusal
}

// covered reports whether a wider part is cut off.
func (p *part) covered() bool {
	for ; p != nil; p = p.parent {
		if p.shared != nil && p.shared.cut || p.parent != nil && p.parent.cut {
			return true
		}
	}
	return false
}

// names lists the widest of some parts that are cut off. It returns nil if one of them is everything.
func names(parts []*part) (list Parts) {
	parts = slices.DeleteFunc(parts, (*part).covered)
	slices.SortFunc(parts, func(a, b *part) int {
		return cmp.Or(cmp.Compare(a.cutAt, b.cutAt), cmp.Compare(a.operation, b.operation), cmp.Compare(a.tenant, b.tenant))
	})
	for _, p := range parts {
		switch name := p.name(); {
		case name == "":
			return nil
		case len(list) < limit.PartsShown && !slices.Contains(list, name):
			list = append(list, name)
		}
	}
	return list
}
