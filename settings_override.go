package seawall

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/setting"
)

// An Override is settings that an operator lays on top of a command's others, with their note and expiry.
type Override struct {
	// Command is the command's name. It need not exist yet.
	Command string
	// Config holds the settings that change. Its zero fields leave the layers below as they are.
	Config Config
	// Note says why, for the log and the dashboard. It is one line of at most 500 bytes.
	Note string
	// Set is when the override was made. Zero means now.
	Set time.Time
	// Expires is when it ends by itself. Zero means never, which is refused for a drill.
	Expires time.Time
	// Fleet marks an override that a whole fleet shares. If a local one has the same setting, the later
	// lies on top. So lifting a local override never undoes the fleet's.
	Fleet bool
}

// Validate checks all that does not depend on the command's other settings.
func (o Override) Validate() error {
	if len(o.Note) > limit.NoteBytes || !utf8.ValidString(o.Note) || strings.ContainsFunc(o.Note, unicode.IsControl) {
		return fmt.Errorf("a note must be one line of at most %d bytes of UTF-8", limit.NoteBytes)
	}
	if o.Config.drills() && o.Expires.IsZero() {
		return errors.New("a drill must have an expiry, so that it cannot be forgotten: say how long it is for")
	}
	return checkName(o.Command)
}

// Expired reports whether the override's time is over.
func (o Override) Expired() bool { return !o.Expires.IsZero() && !time.Now().Before(o.Expires) }

// Overrides are those of one command, oldest first. The methods return new lists.
type Overrides []Override

// With adds o, and takes its settings out of the others. The rest keep their notes and expiries.
func (all Overrides) With(o Override) Overrides {
	if o.Set.IsZero() {
		o.Set = time.Now()
	}
	kept, _ := all.split(func(key string) bool { return setting.Has(o.Config, key) })
	return append(kept, o)
}

// Lift takes out the settings with these keys of a config file or, given none, all settings. It returns them
// as one override, with the note and times of the latest. That is zero if there were none.
func (all Overrides) Lift(keys ...string) (kept Overrides, lifted Override) {
	taken := all
	if len(keys) > 0 {
		kept, taken = all.split(func(key string) bool { return slices.Contains(keys, key) })
	}
	if len(taken) > 0 {
		lifted = taken[len(taken)-1]
		lifted.Config = taken.config()
	}
	return kept, lifted
}

// split divides each override by its keys, and leaves out the parts that have no setting.
func (all Overrides) split(take func(key string) bool) (kept, taken Overrides) {
	for _, o := range all {
		rest, part := o, o
		rest.Config, part.Config = setting.Split(o.Config, take)
		if !isZero(&rest.Config) {
			kept = append(kept, rest)
		}
		if !isZero(&part.Config) {
			taken = append(taken, part)
		}
	}
	return kept, taken
}

// config is the layer of settings that they make together.
func (all Overrides) config() (cfg Config) {
	for _, o := range all {
		cfg = o.Config.Over(cfg)
	}
	return cfg
}

func (all Overrides) ofKind(fleet bool) Overrides {
	return slices.DeleteFunc(slices.Clone(all), func(o Override) bool { return o.Fleet != fleet })
}

// Override replaces all of a command's local overrides with one that has no note and no expiry. A zero
// Config lifts them.
func (e *Engine) Override(name string, cfg Config) error {
	return e.SetOverride(Override{Command: name, Config: cfg})
}

// SetOverride replaces all of the command's overrides of the same kind, local or fleet. A zero Config, or an
// expiry that has passed, lifts them. To change only some settings, use [Engine.UpdateOverrides].
func (e *Engine) SetOverride(o Override) error {
	return e.UpdateOverrides(o.Command, o.Fleet, func(Overrides) Overrides { return Overrides{o} })
}

// UpdateOverrides replaces a command's local or fleet overrides with what edit makes of them, in one step,
// and logs the change. A bad value changes nothing. Edit runs under the engine's lock, so must not call it.
func (e *Engine) UpdateOverrides(command string, fleet bool, edit func(Overrides) Overrides) error {
	return e.changeOverrides(command, func(all Overrides) (Overrides, error) {
		var edited Overrides
		for _, o := range edit(all.ofKind(fleet)) {
			o.Command, o.Fleet = command, fleet
			if err := o.Validate(); err != nil {
				return nil, fmt.Errorf("seawall: %w", err)
			}
			edited = edited.With(o)
		}
		return append(all.ofKind(!fleet), edited...), nil
	})
}

// Force overrides the command's mode, until the zero Mode lifts that. Other overridden settings stay.
func (c *Command) Force(mode Mode) error {
	if c.removed.Load() {
		return fmt.Errorf("seawall: %s: the command has been removed", c.name)
	}
	return c.engine.UpdateOverrides(c.name, false, func(all Overrides) Overrides {
		kept, _ := all.Lift("mode")
		return kept.With(Override{Config: Config{Mode: mode}})
	})
}

// Overrides lists the overrides in force, by name and then oldest first, with those that match no command.
func (e *Engine) Overrides() []Override {
	var all []Override
	for _, layers := range e.overrides.byName.Range {
		all = append(all, layers.(Overrides)...)
	}
	slices.SortStableFunc(all, func(a, b Override) int { return strings.Compare(a.Command, b.Command) })
	return all
}
