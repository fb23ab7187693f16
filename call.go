package seawall

import (
	"context"
	"sync"
)

// A Call is guarded work in progress, started by [Command.Begin].
type Call struct {
	attempt attempt
	once    sync.Once
	err     error
}

// Begin admits one attempt at work that outlives a function call, or fails as [Command.Run] would.
// The work holds a slot until [Call.End], and counts as a timeout if that comes too late or never. It
// gets no retry, hedge, fallback or isolation.
func (c *Command) Begin(ctx context.Context) (*Call, error) {
	a := attempt{cmd: c, settings: c.settings.Load(), parent: ctx, final: true}
	if err := a.begin(); err != nil {
		return nil, err
	}
	return &Call{attempt: a}, nil
}

// Context is the context to do the work under. It ends at the timeout and at End, unless Timeout is Off.
func (k *Call) Context() context.Context { return k.attempt.context() }

// End reports how the work ended, and returns the error that [Command.Run] would. Later calls do nothing
// but return the same.
func (k *Call) End(err error) error {
	k.once.Do(func() {
		defer k.attempt.abort()
		k.err = k.attempt.end(err)
	})
	return k.err
}
