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
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil {
		err = e.useSource(source)
	}
	if e.reloads.Last, e.reloads.Err = time.Now(), err; err != nil {
		e.reloads.Refused++
	} else {
		e.reloads.Applied++
	}
	return err
}

// useSource changes nothing unless the source suits every command. e.mu is held.
func (e *Engine) useSource(source Source) error {
	for f, cfg := range e.families {
		if _, err := e.resolve(source, f.overflow, cfg, Config{}); err != nil {
			return err
		}
	}
	commands, resolved := make([]*Command, 0, len(e.commands)), make([]*settings, 0, len(e.commands))
	for name, c := range e.commands {
		s, err := e.resolve(source, name, c.own, e.overrides.layer(name))
		if err != nil {
			return err
		}
		commands, resolved = append(commands, c), append(resolved, s)
	}
	e.source = source
	for i, c := range commands {
		c.reconfigure(resolved[i])
	}
	return nil
}

// Configure replaces the Config that the command was defined with. A bad value changes nothing.
func (c *Command) Configure(cfg Config) error {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if c.removed.Load() {
		return fmt.Errorf("seawall: %s: the command has been removed", c.name)
	}
	s, err := e.resolve(e.source, c.name, &cfg, e.overrides.layer(c.name))
	if err == nil {
		c.own = &cfg
		c.reconfigure(s)
	}
	return err
}
