package config

import (
	"cmp"
	"errors"
	"slices"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/setting"
)

// check resolves every entry as an engine would, so that a command defined later cannot be refused
// because of the file. code is the engine's options, or nil if they are not known.
func (r *report) check(f format, code *seawall.Options) {
	known := cmp.Or(code, new(seawall.Options))
	checkSize := func(name string, where func() origin) {
		switch size := f.Bulkhead(name, known.Bulkheads[name]); {
		case size.MaxConcurrent != 0:
			r.explain(size.Validate(), func(key string) origin { return f.bulkheadOrigin(name, key) })
		case code == nil:
			r.warnAt(where().first(), "bulkhead %q has no max_concurrent under bulkheads, so the program must give it one", name)
		default:
			r.failAt(where().first(), "bulkhead %q has no max_concurrent, under bulkheads or in the program", name)
		}
	}

	names := f.names()
	for _, name := range slices.Concat([]string{""}, sortedKeys(names.commands), sortedKeys(names.collapsers)) {
		cfg, err := f.Command(name, known.Defaults, seawall.Config{}).Resolve()
		r.explain(err, func(key string) origin { return f.commandOrigin(name, key) })
		if cfg.Bulkhead != "" {
			checkSize(cfg.Bulkhead, func() origin { return f.commandOrigin(name, "bulkhead") })
		}
	}
	for _, name := range sortedKeys(names.bulkheads) {
		checkSize(name, func() origin { return f.bulkheadOrigin(name, "queue") })
	}
}

// explain reports a bad setting at the line that caused it.
func (r *report) explain(err error, lookUp func(key string) origin) {
	bad, ok := errors.AsType[*seawall.SettingError](err)
	if !ok {
		return
	}
	key := setting.Key(bad.Field)
	where := lookUp(key).first()
	if partner := map[string]string{"window": "buckets", "latency_window": "latency_buckets"}[key]; where.line == 0 && partner != "" {
		where = lookUp(partner).first()
	}
	r.failAt(where, "%s %s", key, bad.Problem)
}
