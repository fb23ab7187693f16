package deadline

import "context"

// neverDone is only ever compared and polled.
var neverDone = make(chan struct{})

// A relay is the parent of a standard context that must end with DeadlineExceeded although it has no
// timer, because a lease may pause or lift its timeout. It also serves where the real parent cannot
// be canceled, which saves the timer, and where there is no timeout, so that the link can be dropped.
// The context package asks it how it ended, and passes that on.
type relay struct {
	context.Context // the real parent
	owner           *Context
	fire            func() // ends the standard context
	unlink          func() bool
}

func newRelay(owner *Context) (context.Context, context.CancelFunc) {
	r := &relay{Context: owner.parent, owner: owner}
	inner, cancel := context.WithCancel(r)
	if owner.Timeout < 0 {
		owner.extra().unlink = r.unlink
	}
	return inner, func() {
		r.unlink()
		r.fire()
		cancel()
	}
}

func (r *relay) Done() <-chan struct{} { return neverDone }

func (r *relay) Err() error { return r.owner.ending(r.owner.state.Load()).Err() }

func (r *relay) Value(key any) any {
	if state := r.owner.state.Load(); state&(expired|returned) != 0 {
		return r.owner.valueAfter(r.owner.ending(state), key)
	}
	return r.Context.Value(key)
}

// AfterFunc is how the context package links its one child to r.
func (r *relay) AfterFunc(fire func()) (stop func() bool) {
	if r.fire, r.unlink = fire, nothingToUnlink; r.Context.Done() != nil {
		r.unlink = context.AfterFunc(r.Context, fire)
	}
	return r.unlink
}

func nothingToUnlink() bool { return false }
