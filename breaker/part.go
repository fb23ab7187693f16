package breaker

import (
	"cmp"
	"slices"
	"time"

	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// failingCalls is the lead of errors that cuts off one tenant's calls of one operation. It is also the
	// most errors in a row that a part passes on to a wider one, so that it cannot cut off its siblings.
	failingCalls = 3
	// failingOperations cuts off a group of operations. It takes seven that fail, or a path with many names.
	failingOperations = 20
	// failingTenants cuts off an operation for every tenant. It takes four that fail.
	failingTenants = 10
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
	run                        int // errors since its last success that no narrower part explains

	cut                bool          // it has failed, and has not yet been shown to work
	cutAt, calledAt    time.Duration // on the bus's clock, like the rest
	failedAt, servedAt time.Duration // when its last error ended, and its last success was sent

	operation, tenant string // set once it may be shown
	refusal, basis    *Refusal
}

// failing reports whether the part's errors are enough, and varied enough, to speak for all its calls.
// Each call that is waiting counts as that share of an error.
func (p *part) failing(waiting float32) bool {
	reaches := func(s score, threshold float32) bool { return s.lead+waiting*s.waiting >= threshold }
	if p.shared == nil && !reaches(p.tenants, failingTenants) {
		return false
	}
	if p.whole {
		return reaches(p.calls, failingCalls)
	}
	return reaches(p.operations, failingOperations)
}

// passes counts an error that has reached the part, and reports whether it also counts against wider ones.
func (p *part) passes() bool {
	p.run++
	return p.run <= failingCalls && !p.cut
}

// succeed counts a success. It weighs less among the errors that are passed on, since some are left out.
func (p *part) succeed(weight float32) {
	p.run = 0
	p.calls.succeed(weight, failingCalls)
	p.operations.succeed(weight/2, failingOperations)
	p.tenants.succeed(weight/2, failingTenants)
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
