package seawall

import (
	"maps"
	"slices"

	"github.com/seawall-go/seawall/internal/setting"
)

// An overrideEvent is one thing that has happened to a command's overrides.
type overrideEvent struct {
	what string // such as "override set"
	Override
}

// overrideEvents is the difference between two lists.
func overrideEvents(before, after Overrides) (events []overrideEvent) {
	for _, fleet := range []bool{false, true} {
		remaining := after.ofKind(fleet).config()
		ended, _ := before.ofKind(fleet).split(func(key string) bool { return setting.Has(remaining, key) })
		for _, o := range ended {
			if o.Expired() {
				events = append(events, overrideEvent{"override expired", o})
			} else {
				events = append(events, overrideEvent{"override lifted", o})
			}
		}
	}
	for _, o := range after {
		if !slices.ContainsFunc(before, o.isPartOf) {
			events = append(events, overrideEvent{"override set", o})
		}
	}
	return events
}

// text is for an incident's timeline, such as "override set: mode=forced_open (failover)".
func (e overrideEvent) text() string {
	text := e.what + ":"
	for key, value := range setting.Pairs(e.Config) {
		text += " " + key + "=" + value
	}
	if e.Note != "" {
		text += " (" + e.Note + ")"
	}
	return text
}

// logLostOverrides is for an engine that closes. The fleet's overrides are kept elsewhere.
func (e *Engine) logLostOverrides() {
	for _, o := range Overrides(e.Overrides()).ofKind(false) {
		e.Logger().Warn("override ends with this process: set it again after a restart, or put it in the config file", o.logAttrs()...)
	}
}

// isPartOf reports whether o is old, or what is left of it.
func (o Override) isPartOf(old Override) bool {
	texts := func(cfg Config) map[string]string { return maps.Collect(setting.Pairs(cfg)) }
	return o.Fleet == old.Fleet && o.Set.Equal(old.Set) && o.Expires.Equal(old.Expires) && o.Note == old.Note &&
		maps.Equal(texts(o.Config.Over(old.Config)), texts(old.Config))
}

func (o Override) logAttrs() []any {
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
	return attrs
}
