package seawall

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/watch"
)

// Options configure an [Engine]. The zero value is fine.
type Options struct {
	// Defaults apply to every command that does not say otherwise.
	Defaults Config
	// Bulkheads are the limits that commands can share, by name. See [Config].Bulkhead.
	Bulkheads map[string]BulkheadConfig
	// Logger gets what no caller can be told, such as a panic after the caller has left. Nil means
	// [slog.Default].
	Logger *slog.Logger
}

// An Engine is a set of commands, and the one goroutine that keeps time for them. Its feeds cover
// every command.
type Engine struct {
	Feeds
	options   Options
	instance  string
	group     *breaker.Group
	epoch     time.Time // when the clock of records reads zero
	watch     *watch.Watch[watchedCall, *watchedCall]
	openTypes openTypes
	hooks     atomic.Pointer[[]*hook] // nil if there are none; copied on write

	mu               sync.Mutex
	commands         map[string]*Command
	sorted           []*Command         // nil when stale; replaced, never changed
	families         map[family]*Config // the keyed commands that may yet be made, which a reload must suit too
	removals         uint64
	sweeping         map[*Keyed]bool // those whose timers are set
	bulkheads        map[string]weak.Pointer[bulkhead.Bulkhead]
	sweepBulkheadsAt int // the size at which to look for dead ones
	source           Source
	overrides        overrideTable
	reloads          Reloads
	latest           struct {
		own      *Config
		settings *settings
	} // see reuse
	closed bool
}

// New starts an engine, which runs until Close. The options may be nil, and are checked as each command
// is defined.
func New(options *Options) *Engine {
	e := &Engine{
		commands:  map[string]*Command{},
		bulkheads: map[string]weak.Pointer[bulkhead.Bulkhead]{},
		families:  map[family]*Config{},
		sweeping:  map[*Keyed]bool{},
		source:    codeOnly{},
		instance:  rand.Text(),
	}
	if options != nil {
		e.options = *options
		e.options.Bulkheads = maps.Clone(options.Bulkheads)
	}
	e.options.Logger = cmp.Or(e.options.Logger, slog.Default())
	e.group = breaker.NewGroup(e.options.Logger)
	e.Feeds, e.epoch = e.group.Feeds(""), e.group.Epoch()
	e.watch = watch.New[watchedCall](e.epoch)
	return e
}

// Close stops the engine's goroutine and timers, and ends its feeds once subscribers have handled what
// is queued, for which it waits a second at most. Calls in flight, and later ones, are still guarded.
func (e *Engine) Close() {
	e.mu.Lock()
	e.closed = true
	e.overrides.close()
	for k := range e.sweeping {
		k.sweeper.Stop()
	}
	e.mu.Unlock()
	e.logLostOverrides()
	e.watch.Close()
	e.group.Close()
}

// Logger is the logger from the engine's options.
func (e *Engine) Logger() *slog.Logger { return e.options.Logger }

// Options returns a copy of the engine's options.
func (e *Engine) Options() Options {
	options := e.options
	options.Bulkheads = maps.Clone(options.Bulkheads)
	return options
}

// Define adds a command. The name must be new, at most 256 bytes of UTF-8, and free of control
// characters.
func (e *Engine) Define(name string, cfg Config) (*Command, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.define(name, &cfg)
}

// MustDefine is Define, but panics on an error.
func (e *Engine) MustDefine(name string, cfg Config) *Command {
	c, err := e.Define(name, cfg)
	if err != nil {
		panic(err)
	}
	return c
}

// Command returns the command with that name, or nil.
func (e *Engine) Command(name string) *Command {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.commands[name]
}

// Commands returns every command, in order of name.
func (e *Engine) Commands() []*Command {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sorted == nil {
		e.sorted = slices.SortedFunc(maps.Values(e.commands), func(a, b *Command) int {
			return strings.Compare(a.name, b.name)
		})
	}
	return slices.Clone(e.sorted)
}

// Remove takes a command out of the engine, and so out of its metrics and dashboards, and reports
// whether there was one. Calls through a handle that someone has kept are still guarded.
func (e *Engine) Remove(name string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := e.commands[name]
	if c != nil {
		e.remove(c)
	}
	return c != nil
}

// define is Define with e.mu held.
func (e *Engine) define(name string, cfg *Config) (*Command, error) {
	switch err := checkName(name); {
	case err != nil:
		return nil, fmt.Errorf("seawall: %w", err)
	case e.commands[name] != nil:
		return nil, fmt.Errorf("seawall: %s: already defined", name)
	case len(e.commands) >= limit.Commands:
		return nil, fmt.Errorf("seawall: %s: the limit is %d commands", name, limit.Commands)
	}
	s, err := e.resolve(e.source, name, cfg, e.overrides.layer(name))
	if err != nil {
		return nil, err
	}
	c := newCommand(e, name, reuse(&e.latest.own, cfg), s)
	e.commands[name], e.sorted = c, nil
	return c, nil
}

// remove is Remove with e.mu held.
func (e *Engine) remove(c *Command) {
	delete(e.commands, c.name)
	e.sorted = nil
	e.removals++
	c.removed.Store(true)
	c.breaker.Close()
}
