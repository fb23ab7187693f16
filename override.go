package seawall

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/setting"
)

// An Override is the top layer of one command's settings, as an operator sets it during an incident.
type Override struct {
	// Command is the command's name. It need not exist yet.
	Command string
	// Config holds the settings that change. Its zero fields leave the layers below as they are.
	Config Config
	// Note says why, for the log and the dashboard. It is one line of at most 500 bytes.
	Note string
	// Set is when the override was made. Zero means now.
	Set time.Time
	// Expires is when it ends by itself. Zero means never.
	Expires time.Time
	// Fleet marks an override that a whole fleet shares. A command can have one of each kind, and the
	// later lies on top. So lifting a local override never undoes the fleet's.
	Fleet bool
}

// SetOverride replaces the command's override of the same kind, local or fleet, and logs that. A zero
// Config, or an expiry that has passed, lifts it. A bad value changes nothing.
func (e *Engine) SetOverride(o Override) error {
	return e.editOverride(o.Command, o.Fleet, func(old *Override) error {
		*old = o
		return checkNote(o.Note)
	})
}

// Override is [Engine.SetOverride] for a local override with no note and no expiry.
func (e *Engine) Override(name string, cfg Config) error {
	return e.SetOverride(Override{Command: name, Config: cfg})
}

// Force sets the mode in the command's local override, until the zero Mode lifts it. The override's
// other settings stay.
func (c *Command) Force(mode Mode) error {
	return c.engine.editOverride(c.name, false, func(o *Override) error {
		if c.removed.Load() {
			return fmt.Errorf("%s: the command has been removed", c.name)
		}
		if mode != 0 {
			*o = Override{Command: c.name, Config: o.Config}
		}
		o.Config.Mode = mode
		return nil
	})
}

// Overrides lists the overrides in force, in order of name, with those that match no command.
func (e *Engine) Overrides() []Override {
	var all []Override
	for _, layers := range e.overrides.byName.Range {
		all = append(all, layers.([]Override)...)
	}
	slices.SortStableFunc(all, func(a, b Override) int { return strings.Compare(a.Command, b.Command) })
	return all
}

// editOverride changes one of a command's overrides under the engine's lock, and logs the change after it.
func (e *Engine) editOverride(name string, fleet bool, edit func(*Override) error) error {
	if err := checkName(name); err != nil {
		return fmt.Errorf("seawall: %w", err)
	}
	var before, after Override
	err := func() error {
		e.mu.Lock()
		defer e.mu.Unlock()
		layers := e.overrides.of(name)
		before = Override{Command: name, Fleet: fleet}
		if i := slices.IndexFunc(layers, func(o Override) bool { return o.Fleet == fleet }); i >= 0 {
			before = layers[i]
			layers = slices.Delete(layers, i, i+1)
		}
		after = before
		if err := edit(&after); err != nil {
			return fmt.Errorf("seawall: %w", err)
		}
		if after.Set.IsZero() {
			after.Set = time.Now()
		}
		switch {
		case !after.inForce():
			after.Config = Config{}
		case reflect.DeepEqual(before, after): // it keeps its place under a later one
			layers = e.overrides.of(name)
		default:
			layers = append(layers, after)
		}
		return e.useOverrides(name, layers)
	}()
	if err == nil {
		e.logOverride(&before, &after)
	}
	return err
}

// useOverrides makes layers the overrides of the named command, if its settings are then valid. e.mu is held.
func (e *Engine) useOverrides(name string, layers []Override) error {
	c, own := e.commands[name], new(Config)
	if c != nil {
		own = c.own
	}
	s, err := e.resolve(e.source, name, own, stack(layers))
	if err != nil {
		return err
	}
	e.overrides.store(name, layers)
	for _, o := range layers {
		if !o.Expires.IsZero() && !e.closed {
			e.overrides.startTimer(name, o.Expires, func() { e.expire(name, o.Fleet) })
		}
	}
	if c != nil {
		c.reconfigure(s)
	}
	return nil
}

// expire lifts an override if its time has come. If the clock was set back, it starts the timer again.
func (e *Engine) expire(name string, fleet bool) {
	if err := e.editOverride(name, fleet, func(*Override) error { return nil }); err != nil {
		e.Logger().Error("an override cannot expire, because the settings under it are wrong", "command", name, "error", err)
	}
}

func (e *Engine) logOverride(before, after *Override) {
	message, o := "override set", after
	switch {
	case reflect.DeepEqual(before, after), isZero(&before.Config) && isZero(&after.Config):
		return
	case !isZero(&after.Config):
	case before.inForce():
		message, o = "override lifted", before
	default:
		message, o = "override expired", before
	}
	attrs := []any{"command", o.Command}
	for key, text := range setting.Pairs(o.Config) {
		attrs = append(attrs, key, text)
	}
	if o.Note != "" {
		attrs = append(attrs, "note", o.Note)
	}
	if !o.Expires.IsZero() {
		attrs = append(attrs, "expires", o.Expires)
	}
	if o.Fleet {
		attrs = append(attrs, "fleet", true)
	}
	e.Logger().Info(message, attrs...)
}

func (o *Override) inForce() bool {
	return !isZero(&o.Config) && (o.Expires.IsZero() || time.Now().Before(o.Expires))
}

func checkNote(note string) error {
	if len(note) > limit.NoteBytes || !utf8.ValidString(note) || strings.ContainsFunc(note, unicode.IsControl) {
		return fmt.Errorf("a note must be one line of at most %d bytes of UTF-8", limit.NoteBytes)
	}
	return nil
}

// An overrideTable holds each name's overrides, oldest first. Changes need Engine.mu, and reads do not.
type overrideTable struct {
	byName sync.Map // of []Override, which is replaced and never changed
	timers map[string][]*time.Timer
}

// of returns a copy of a name's overrides.
func (t *overrideTable) of(name string) []Override {
	stored, _ := t.byName.Load(name)
	layers, _ := stored.([]Override)
	return slices.Clone(layers)
}

// layer is the top layer of the named command's settings.
func (t *overrideTable) layer(name string) Config { return stack(t.of(name)) }

func stack(layers []Override) (cfg Config) {
	for _, o := range layers {
		cfg = o.Config.Over(cfg)
	}
	return cfg
}

// store also stops the name's timers.
func (t *overrideTable) store(name string, layers []Override) {
	if len(layers) > 0 {
		t.byName.Store(name, layers)
	} else {
		t.byName.Delete(name)
	}
	t.stopTimers(name)
}

func (t *overrideTable) startTimer(name string, at time.Time, f func()) {
	if t.timers == nil {
		t.timers = map[string][]*time.Timer{}
	}
	t.timers[name] = append(t.timers[name], time.AfterFunc(time.Until(at), f))
}

func (t *overrideTable) stopTimers(name string) {
	for _, timer := range t.timers[name] {
		timer.Stop()
	}
	delete(t.timers, name)
}

func (t *overrideTable) close() {
	for name := range t.timers {
		t.stopTimers(name)
	}
}
