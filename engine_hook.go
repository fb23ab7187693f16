package seawall

import (
	"context"
	"slices"

	"github.com/seawall-go/seawall/stream"
)

type hook struct {
	fn func(context.Context, stream.Event)
}

// Hook has fn called with the caller's context for each attempt's outcome, fallback and cache hit, until
// remove is called. It is for what needs that context, such as marking a trace's span. It runs on the
// call's own time, so it must be quick; for anything else, subscribe to the engine's Events. A timeout
// reaches fn when the caller gets it, so never if the function holds its caller for ever.
func (e *Engine) Hook(fn func(context.Context, stream.Event)) (remove func()) {
	added := &hook{fn}
	e.editHooks(func(hooks []*hook) []*hook { return append(hooks, added) })
	return func() {
		e.editHooks(func(hooks []*hook) []*hook {
			return slices.DeleteFunc(hooks, func(h *hook) bool { return h == added })
		})
	}
}

func (e *Engine) editHooks(edit func([]*hook) []*hook) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var hooks []*hook
	if old := e.hooks.Load(); old != nil {
		hooks = slices.Clone(*old)
	}
	if hooks = edit(hooks); len(hooks) == 0 {
		e.hooks.Store(nil)
	} else {
		e.hooks.Store(&hooks)
	}
}

func (c *Command) runHooks(ctx context.Context, r *stream.Record) {
	if c.engine.hooks.Load() != nil {
		c.callHooks(ctx, r)
	}
}

func (c *Command) callHooks(ctx context.Context, r *stream.Record) {
	hooks := c.engine.hooks.Load()
	if hooks == nil {
		return
	}
	event := stream.Event{Command: c.name, Record: *r}
	if r.At == 0 {
		event.At = c.now()
	}
	event.Time = c.engine.epoch.Add(event.At)
	for _, h := range *hooks {
		h.call(ctx, c, &event)
	}
}

func (h *hook) call(ctx context.Context, c *Command, event *stream.Event) {
	defer c.contain("a hook")
	h.fn(ctx, *event)
}
