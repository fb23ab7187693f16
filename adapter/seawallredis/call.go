package seawallredis

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/internal/guard"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/internal/label"
)

// callKey finds the call in its context. go-redis runs its hooks again for the commands that set up a connection,
// and on each node of a cluster, and those are part of the same call.
type callKey struct{ *hook }

// A call is a guarded command or pipeline, and also the context that go-redis gets for it. go-redis watches Done
// while it finds a connection, and then asks for the Deadline to set on that.
type call struct {
	guard.Call
	hook   *hook
	caller context.Context
	ctx    context.Context // the command's
	ends   context.Context // ctx, or wait
	wait   *guard.Wait     // if the pool may have no free connection
	block  time.Duration

	looked    atomic.Bool
	connected sync.Once
	deadline  time.Time
}

func (h *hook) begin(ctx context.Context, name string, block time.Duration) (*call, error) {
	c := &call{hook: h, caller: ctx, block: block}
	op := guard.Operation{Text: name, Label: commandLabel}
	if endsTransaction(name) {
		c.Continue(ctx, h.cmd, op)
	} else if err := c.Begin(ctx, h.cmd, op); err != nil {
		return nil, err
	}
	c.ctx = c.StreamContext()
	c.ends = c.ctx
	if h.inFlight.Add(1) > int64(h.poolSize) {
		c.Suspend()
		c.wait = guard.NewWait(c.ctx, h.cmd, h.poolSize)
		c.ends = c.wait
	}
	return c, nil
}

func commandLabel(name string) label.Operation { return label.Operation{strings.ToUpper(name)} }

// Done is the caller's at first, since the command's own costs more than the rest of the guard. The pool looks once
// before it tries for a connection, and after that only to block.
func (c *call) Done() <-chan struct{} {
	if c.wait == nil && !c.looked.Swap(true) {
		return c.caller.Done()
	}
	return c.ends.Done()
}

func (c *call) Err() error { return c.ends.Err() }

func (c *call) Value(key any) any {
	if key == (callKey{c.hook}) {
		return c
	}
	return c.ends.Value(key)
}

func (c *call) Deadline() (time.Time, bool) {
	c.connected.Do(c.setDeadline)
	return c.deadline, !c.deadline.IsZero()
}

// setDeadline runs when the call has a connection, which is when the server's time starts.
func (c *call) setDeadline() {
	if c.wait != nil {
		c.wait.Stop()
		c.Resume()
	}
	if c.block > 0 {
		c.Suspend()
	}
	if timeout := c.hook.cmd.Settings().Timeout; timeout > 0 && c.block != forever {
		c.deadline = time.Now().Add(c.block + timeout)
	}
	if due, ok := c.ctx.Deadline(); ok && c.hook.heedsCaller && (c.deadline.IsZero() || due.Before(c.deadline)) {
		c.deadline = due
	}
}

// endPipeline counts a pipeline, whose error is that of its first command to fail.
func (c *call) endPipeline(cmds []redis.Cmder, err error) error {
	if err == nil {
		return c.End(c.ctx, nil)
	}
	worst := err
	for _, cmd := range cmds {
		if diagnose.Read(cmd.Err()).Outage {
			worst = cmd.Err()
			break
		}
	}
	timeout := c.End(c.ctx, worst)
	if !errors.Is(timeout, seawall.ErrTimeout) {
		return err
	}
	for _, cmd := range cmds {
		if errors.Is(cmd.Err(), worst) {
			cmd.SetErr(timeout)
		}
	}
	if errors.Is(err, worst) {
		return timeout
	}
	return err
}

func (c *call) close() {
	c.hook.inFlight.Add(-1)
	c.Discard() // after a panic
	if c.wait != nil {
		c.wait.Close()
	}
}
