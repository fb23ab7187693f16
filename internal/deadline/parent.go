package deadline

import "context"

// An adapter wraps a call's parent in one of these, and passes the result straight to the call.
type (
	pausable struct{ context.Context }
	remote   struct{ context.Context }
)

// Pausable marks the parent of a call whose function will pause its clock, and so needs a real lease
// even if the call has no timeout. Give Keep the marked parent too.
func Pausable(ctx context.Context) context.Context { return &pausable{ctx} }

// IsPausable reports whether ctx came from Pausable.
func IsPausable(ctx context.Context) bool {
	_, ok := ctx.(*pausable)
	return ok
}

// Remote marks a parent whose deadline a client chose. Missing it is never a timeout, or one impatient
// client could open a server's circuit for all.
func Remote(ctx context.Context) context.Context { return &remote{ctx} }

// IsRemote reports whether ctx came from Remote.
func IsRemote(ctx context.Context) bool {
	_, ok := ctx.(*remote)
	return ok
}
