package bulkhead

import "context"

// An Evictor can free a slot that a slow client holds.
type Evictor interface {
	// FreeSlot reports whether it has freed a slot of the named bulkhead. It may wait for that.
	FreeSlot(name string) bool
}

// An Evicting is a context whose calls turn to an Evictor when they find their bulkhead full.
type Evicting struct {
	context.Context
	Evictor Evictor
}

type evictorKey struct{}

// Value implements [context.Context].
func (c *Evicting) Value(key any) any {
	if key == (evictorKey{}) {
		return c.Evictor
	}
	return c.Context.Value(key)
}

// Evict reports whether ctx has an Evictor, and that has freed a slot of the named bulkhead.
func Evict(ctx context.Context, name string) bool {
	evictor, ok := ctx.Value(evictorKey{}).(Evictor)
	return ok && ctx.Err() == nil && evictor.FreeSlot(name)
}
