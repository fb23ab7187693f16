package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
)

// silentRetention is how long a silent command is kept, so that its totals carry on exactly if it returns.
const silentRetention = time.Hour

// sweep lets go of what has been silent for too long, or longest if there is too much of it.
func (tb *table) sweep(now time.Time) {
	type silentEntry struct {
		instance string
		*entry
	}
	var silent []silentEntry
	tb.incidents.sweep(now)
	tb.records = 0
	clear(tb.names)
	for instance, h := range tb.hosts {
		maps.DeleteFunc(h.others, func(_ recordKey, o *otherRecord) bool { return !o.standing && !tb.live(&o.lease, now) })
		h.records = len(h.others)
		for name, e := range h.commands {
			if tb.live(&e.lease, now) {
				tb.names[name] = true
				h.records++
			} else {
				silent = append(silent, silentEntry{instance, e})
			}
		}
		if len(h.commands) == 0 && now.Sub(h.seen) >= tb.expiry {
			delete(tb.hosts, instance)
		}
		tb.records += h.records
	}

	excess, dropped := len(silent)-limit.FleetSilentRecords, false
	if excess > 0 {
		slices.SortFunc(silent, func(a, b silentEntry) int { return a.seen.Compare(b.seen) })
	}
	for i, o := range silent {
		if i < excess || now.Sub(o.seen) >= silentRetention {
			tb.forget(o.instance, o.entry)
			dropped = true
		}
	}
	if dropped {
		tb.closeAccounts()
	}
}

func (tb *table) forget(instance string, e *entry) {
	h := tb.hosts[instance]
	tb.settle(h, e)
	delete(h.commands, e.record.Name)
	if len(tb.forgotten[0]) >= limit.FleetSilentRecords {
		tb.forgotten = [2]map[string]int64{{}, tb.forgotten[0]}
	}
	tb.forgotten[0][instance] = max(tb.forgotten[0][instance], e.record.Defined)
}

// closeAccounts drops the totals of commands that no host is known to have.
func (tb *table) closeAccounts() {
	known := map[string]bool{}
	for _, h := range tb.hosts {
		for name := range h.commands {
			known[name] = true
		}
	}
	maps.DeleteFunc(tb.ledger, func(key ledgerKey, _ *account) bool { return !known[key.command] })
}
