package seawall

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// An overrideTable holds each name's overrides, of both kinds. Changes need Engine.mu, and reads do not.
type overrideTable struct {
	byName sync.Map               // of Overrides, which are replaced and never changed
	timers map[string]*time.Timer // for each name's next expiry
}

// of returns a copy of a name's overrides.
func (t *overrideTable) of(name string) Overrides {
	stored, _ := t.byName.Load(name)
	all, _ := stored.(Overrides)
	return slices.Clone(all)
}

// layer is the top layer of the named command's settings.
func (t *overrideTable) layer(name string) Config { return t.of(name).config() }

// modeNote is the note of the override that sets the named command's mode, if one does.
func (t *overrideTable) modeNote(name string) string {
	_, force := t.of(name).Lift("mode")
	return force.Note
}

// store also stops the name's timer.
func (t *overrideTable) store(name string, all Overrides) {
	if len(all) > 0 {
		t.byName.Store(name, all)
	} else {
		t.byName.Delete(name)
	}
	if timer := t.timers[name]; timer != nil {
		timer.Stop()
		delete(t.timers, name)
	}
}

// atNextExpiry calls f when the first of a name's overrides expires.
func (t *overrideTable) atNextExpiry(name string, f func()) {
	timed := slices.DeleteFunc(t.of(name), func(o Override) bool { return o.Expires.IsZero() })
	if len(timed) == 0 {
		return
	}
	if t.timers == nil {
		t.timers = map[string]*time.Timer{}
	}
	first := slices.MinFunc(timed, func(a, b Override) int { return a.Expires.Compare(b.Expires) })
	t.timers[name] = time.AfterFunc(time.Until(first.Expires), f)
}

func (t *overrideTable) close() {
	for _, timer := range t.timers {
		timer.Stop()
	}
}

// changeOverrides edits a command's overrides under the engine's lock, and logs the change after it.
func (e *Engine) changeOverrides(name string, edit func(Overrides) (Overrides, error)) error {
	if err := checkName(name); err != nil {
		return fmt.Errorf("seawall: %w", err)
	}
	events, err := e.applyOverrides(name, edit)
	for _, event := range events {
		e.Logger().Info(event.what, event.logAttrs()...)
	}
	return err
}

// applyOverrides changes nothing unless the command's settings would be valid.
func (e *Engine) applyOverrides(name string, edit func(Overrides) (Overrides, error)) ([]overrideEvent, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	before := e.overrides.of(name)
	after, err := edit(slices.Clone(before))
	if err != nil {
		return nil, err
	}
	after = slices.DeleteFunc(after, func(o Override) bool { return o.Expired() || isZero(&o.Config) })
	place := func(o Override) int { // one that has not changed stays under the later ones
		if i := slices.IndexFunc(before, o.isPartOf); i >= 0 {
			return i
		}
		return len(before)
	}
	slices.SortStableFunc(after, func(a, b Override) int { return place(a) - place(b) })
	s, err := e.resolveWith(name, after)
	if err != nil {
		return nil, err
	}

	if e.overrides.store(name, after); !e.closed {
		e.overrides.atNextExpiry(name, func() { e.expire(name) })
	}
	events := overrideEvents(before, after)
	if c := e.commands[name]; c != nil {
		for _, event := range events {
			c.breaker.NoteAction(event.text())
		}
		c.reconfigure(s)
	}
	return events, nil
}

// resolveWith gives the settings that the named command would have under these overrides. e.mu is held.
func (e *Engine) resolveWith(name string, all Overrides) (*settings, error) {
	own := new(Config)
	if c := e.commands[name]; c != nil {
		own = c.own
	}
	return e.resolve(e.source, name, own, all.config())
}

// expire lifts the overrides whose time has come, and any that were valid only together with them. If the
// clock was set back, it starts the timer again.
func (e *Engine) expire(name string) {
	err := e.changeOverrides(name, func(all Overrides) (valid Overrides, _ error) {
		all = slices.DeleteFunc(all, Override.Expired)
		if _, err := e.resolveWith(name, all); err == nil {
			return all, nil
		}
		for _, o := range all {
			if _, err := e.resolveWith(name, append(valid, o)); err == nil {
				valid = append(valid, o)
			}
		}
		return valid, nil
	})
	if err != nil {
		e.Logger().Error("an override cannot expire, because the settings under it are wrong", "command", name, "error", err)
	}
}
