package seawall

import (
	"maps"
	"slices"

	"github.com/seawall-go/seawall/internal/setting"
)

// logOverrides logs the difference between two lists of one kind.
func (e *Engine) logOverrides(before, after Overrides) {
	remaining := after.config()
	ended, _ := before.split(func(key string) bool { return setting.Has(remaining, key) })
	for _, o := range ended {
		if o.Expired() {
			e.Logger().Info("override expired", o.logAttrs()...)
		} else {
			e.Logger().Info("override lifted", o.logAttrs()...)
		}
	}
	for _, o := range after {
		if !slices.ContainsFunc(before, o.isPartOf) {
			e.Logger().Info("override set", o.logAttrs()...)
		}
	}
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
