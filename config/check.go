package config

import (
	"cmp"
	"errors"
	"slices"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/setting"
)

// check resolves every entry as an engine would, so that a command defined later cannot be refused
// because of the file. code is the engine's options, or nil if they are not known.
func (r *report) check(f source.Format, code *seawall.Options) {
	known := cmp.Or(code, new(seawall.Options))
	checkSize := func(name string, where func() source.Origin) {
		switch size := f.Bulkhead(name, known.Bulkheads[name]); {
		case size.MaxConcurrent != 0:
			r.explain(size.Validate(), func(key string) source.Origin { return f.BulkheadOrigin(name, key) })
		case code == nil:
			r.WarnAt(where().First(), "bulkhead %q has no max_concurrent under bulkheads, so the program must give it one", name)
		default:
			r.FailAt(where().First(), "bulkhead %q has no max_concurrent, under bulkheads or in the program", name)
		}
	}

	names := f.Names()
	for _, name := range slices.Concat([]string{""}, source.SortedKeys(names.Commands), source.SortedKeys(names.Collapsers)) {
		cfg, err := f.Command(name, known.Defaults, seawall.Config{}).Resolve()
		r.explain(err, func(key string) source.Origin { return f.CommandOrigin(name, key) })
		if cfg.Bulkhead != "" {
			checkSize(cfg.Bulkhead, func() source.Origin { return f.CommandOrigin(name, "bulkhead") })
		}
	}
	for _, name := range source.SortedKeys(names.Bulkheads) {
		checkSize(name, func() source.Origin { return f.BulkheadOrigin(name, "queue") })
	}
}

// explain reports a bad setting at the line that caused it.
func (r *report) explain(err error, lookUp func(key string) source.Origin) {
	bad, ok := errors.AsType[*seawall.SettingError](err)
	if !ok {
		return
	}
	key := setting.Key(bad.Field)
	where := lookUp(key).First()
	if partner := map[string]string{"window": "buckets", "latency_window": "latency_buckets"}[key]; where.Line == 0 && partner != "" {
		where = lookUp(partner).First()
	}
	r.FailAt(where, "%s %s", key, bad.Problem)
}
