// Package guard holds the rules that the guards of databases and caches share.
package guard

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

// An Operation is what a call does. The zero Operation stands for the server as a whole, and is for work that
// comes before any statement, such as connecting.
type Operation struct {
	Text  string
	Label func(text string) label.Operation // runs only if the label is needed
}

// A Call is a [seawall.Call] in which only an outage counts. It must not be copied once it has begun.
type Call struct {
	*seawall.Call
	caller labeled
}

// Begin admits the call, or returns the refusal.
func (c *Call) Begin(ctx context.Context, cmd *seawall.Command, op Operation) (err error) {
	c.caller.Context, c.caller.op = ctx, op
	c.Call, err = cmd.Begin(&c.caller)
	return err
}

// Continue starts a call that is never refused.
func (c *Call) Continue(ctx context.Context, cmd *seawall.Command, op Operation) {
	c.caller.Context, c.caller.op = ctx, op
	c.Call = cmd.Continue(&c.caller)
}

// Is reports whether the call was begun for that text, by a caller that ends when ctx does.
func (c *Call) Is(ctx context.Context, text string) bool {
	return c.caller.op.Text == text && c.caller.Done() == ctx.Done()
}

// CallerLeft reports whether the caller's own context has ended.
func (c *Call) CallerLeft() bool { return c.caller.Err() != nil }

// TimedOut reports whether the command's timeout has ended ctx, which is the call's context.
func (c *Call) TimedOut(ctx context.Context) bool {
	return ctx.Err() != nil && !c.CallerLeft() && errors.Is(context.Cause(ctx), context.DeadlineExceeded)
}

// End counts the call, whose context is ctx and whose driver returned err. It returns the error for the
// caller, which is err itself unless the command's timeout caused it.
func (c *Call) End(ctx context.Context, err error) error {
	if err == nil {
		_ = c.Call.End(nil) // even if it is late, the work is done
		return nil
	}
	c.Resume() // an error during a pause would be blamed on the caller
	facts, judged := diagnose.Read(err), err
	switch {
	case facts.Answer != 0:
		_ = c.Call.End(err)
		return err
	case c.TimedOut(ctx):
		// Drivers report this in many ways, and database/sql would repeat the statement after one of them.
		judged = context.DeadlineExceeded
	case !facts.Outage && !facts.Local:
		judged = &known{err, diagnose.Facts{Answer: stream.BadRequest}}
	}
	if explained := c.Call.End(judged); errors.Is(explained, seawall.ErrTimeout) && !c.CallerLeft() {
		return explained
	}
	return err
}

// EndStep is End for a step that only prepares for a statement. Its success is not counted, since that would
// hide slow statements and pass probes.
func (c *Call) EndStep(ctx context.Context, err error) error {
	if err == nil {
		c.Discard()
		return nil
	}
	return c.End(ctx, err)
}

// known is an error whose meaning the guard knows from where it happened. A command's Classify can overrule it.
type known struct {
	error
	facts diagnose.Facts
}

func (k *known) Unwrap() error         { return k.error }
func (k *known) Facts() diagnose.Facts { return k.facts }

// labeled is the caller's context, with the call's operation.
type labeled struct {
	context.Context
	op    Operation
	label atomic.Pointer[label.Operation]
}

func (l *labeled) Value(key any) any {
	if key != (label.OperationKey{}) {
		return l.Context.Value(key)
	}
	if l.op.Label == nil {
		return label.Operation{}
	}
	if l.label.Load() == nil {
		l.label.Store(new(l.op.Label(l.op.Text)))
	}
	return *l.label.Load()
}
