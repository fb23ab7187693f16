package seawall

import (
	"fmt"
	"time"
)

// A Source is settings from outside the code, such as a file that package config has read. It must
// give the same answers every time, and must not call the engine.
type Source interface {
	// Command stacks the source's layers for a command with those from code: the engine's defaults, and
	// the command's own. The built-in defaults go under the result, and any override on top.
	Command(name string, defaults, own Config) Config
	// Bulkhead does the same for a shared bulkhead.
	Bulkhead(name string, own BulkheadConfig) BulkheadConfig
}

type codeOnly struct{}

func (codeOnly) Command(_ string, defaults, own Config) Config        { return own.Over(defaults) }
func (codeOnly) Bulkhead(_ string, own BulkheadConfig) BulkheadConfig { return own }

// Reloads describes the calls to [Engine.Reload].
type Reloads struct {
	Applied, Refused uint64
	// Last is when the last one was made, and Err is why it was refused, if it was.
	Last time.Time
	Err  error
}

// Reload replaces the engine's source with the one that load returns. If load fails, or the result is
// wrong for any command, nothing changes. New calls obey at once; states, counts and subscribers stay.
func (e *Engine) Reload(load func() (Source, error)) error {
	source, err := load()
	if source == nil {
		source = codeOnly{}
	}
	return e.change(func() (changed []*Command, _ error) {
		if err == nil {
			changed, err = e.useSource(source)
		}
		e.reloads.Last, e.reloads.Err = time.Now(), err
		if err != nil {
			e.reloads.Refused++
		} else {
			e.reloads.Applied++
		}
		return changed, err
	})
}

func (e *Engine) useSource(source Source) ([]*Command, error) {
	for f, cfg := range e.families {
		if _, err := e.resolve(source, f.overflow, cfg, Config{}); err != nil {
			return nil, err
		}
	}
	commands, resolved := make([]*Command, 0, len(e.commands)), make([]*settings, 0, len(e.commands))
	for name, c := range e.commands {
		s, err := e.resolve(source, name, c.own, e.overrides.layer(name))
		if err != nil {
			return nil, err
		}
		commands, resolved = append(commands, c), append(resolved, s)
	}
	e.source = source
	for i, c := range commands {
		c.reconfigure(resolved[i])
	}
	return commands, nil
}

// Configure replaces the Config that the command was defined with. A bad value changes nothing.
func (c *Command) Configure(cfg Config) error {
	e := c.engine
	return e.change(func() ([]*Command, error) {
		if c.removed.Load() {
			return nil, fmt.Errorf("seawall: %s: the command has been removed", c.name)
		}
		s, err := e.resolve(e.source, c.name, &cfg, e.overrides.layer(c.name))
		if err != nil {
			return nil, err
		}
		c.own = &cfg
		c.reconfigure(s)
		return []*Command{c}, nil
	})
}

// change runs edit under the engine's lock, and then has the commands that it changed judged afresh.
func (e *Engine) change(edit func() ([]*Command, error)) error {
	changed, err := func() ([]*Command, error) {
		e.mu.Lock()
		defer e.mu.Unlock()
		return edit()
	}()
	for _, c := range changed {
		c.health.Emit()
	}
	return err
}
