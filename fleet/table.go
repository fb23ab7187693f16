package fleet

import (
	"slices"
	"time"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

// An update is checked records from one instance.
type update struct {
	target   *target
	instance string
	kind     string
	report   *feed.Report
	removed  []feed.Removed
	batch    *batch   // that holds the report's commands, if one does
	message  *Message // if that is how it came

	connected bool // it is the first of its connection
	standing  bool // its records hold for as long as the connection does, without being sent again
	renews    bool // the connection is alive, so standing records still hold
	ticked    bool // it ends a native tick, which also renews, and ends every record that is not standing
	emptied   bool // what it removes was not evicted, but has lost its last host behind Turbine
	merged    bool // it comes from another fleet
	restarted bool // its target last spoke for another instance
	malformed uint64
}

// A table holds the latest records of every host. It takes no lock and reads no clock.
//
// A command's total is what is in the ledger, plus what each of its entries has beyond its base. An entry
// is settled, which moves that amount to the ledger, before it changes cluster, starts afresh or is dropped.
type table struct {
	expiry    time.Duration
	hosts     map[string]*host // by instance
	ledger    map[ledgerKey]*account
	incidents hostIncidents
	records   int             // that were live at the last sweep, or have come since
	names     map[string]bool // of the commands among those
	// forgotten has, for an instance, when the newest of its dropped commands was defined. If one of those
	// returns, the ledger already has its totals. The older map is discarded when the newer fills.
	forgotten [2]map[string]int64
}

type ledgerKey struct{ cluster, command string }

// A host is one run of one program, or for Hystrix, which does not say when it restarts, one URL.
type host struct {
	target  *target
	cluster string
	seen    time.Time
	tick    feed.Tick
	records int // as for the table
	shift   clockShift
	// backlogCounted is set for a fleet that has restarted, whose backlog was counted through its previous run.
	backlogCounted bool

	// emptied is when Turbine last reported that a command had lost all its hosts.
	emptied time.Time

	commands map[string]*entry
	// others are its bulkheads, its collapsers and, if it is itself an aggregator, its lost targets.
	others map[recordKey]*otherRecord
}

// A recordKey is a record's type of event, and its name.
type recordKey feed.Removed

// A lease says whether a record is still current.
type lease struct {
	seen     time.Time
	standing bool // it is current for as long as its host is
	ended    bool // its host has restarted or left, or has removed it
}

// An otherRecord has no totals, so nothing of it is kept once its lease is over.
type otherRecord struct {
	lease
	record any // a *feed.Bulkhead, *feed.Collapser or *feed.Target
}

// An entry is one command of one host.
type entry struct {
	lease
	record     feed.Command
	detail     *feed.Detail
	evicted    bool
	unassessed bool        // its host sends no condition, and no counts of recent calls
	base       *totals     // nil for most
	backlog    feed.Counts // the part of what it has beyond base that it had when first seen
	estimate   *estimate   // for Hystrix only
}

func newTable(expiry time.Duration) table {
	return table{
		expiry: expiry, hosts: map[string]*host{}, names: map[string]bool{}, ledger: map[ledgerKey]*account{},
		incidents: hostIncidents{}, forgotten: [2]map[string]int64{{}, {}},
	}
}

func (tb *table) live(l *lease, now time.Time) bool { return !l.ended && now.Sub(l.seen) < tb.expiry }

// leases visits the lease of each record.
func (h *host) leases(yield func(*lease)) {
	for _, e := range h.commands {
		yield(&e.lease)
	}
	for _, o := range h.others {
		yield(&o.lease)
	}
}

func (h *host) silence() {
	h.seen = time.Time{}
	h.leases(func(l *lease) { l.ended, l.standing = true, false })
}

// apply stores an update's records, and returns how many there was no room for.
func (tb *table) apply(t *target, u *update, now time.Time) (refused uint64) {
	h := tb.hostFor(t, u)
	if h.seen = now; u.ticked || u.message != nil {
		tb.syncClock(h, u, now)
		h.tick = u.report.Tick
	}
	if u.connected {
		h.leases(func(l *lease) { l.standing = false })
	}
	for _, gone := range u.removed {
		tb.remove(h, u, gone)
	}
	if u.emptied {
		h.emptied = now
	}
	refused = tb.storeCommands(h, u, now) + tb.storeOthers(h, u, now)
	for _, in := range u.report.Incidents {
		tb.incidents.store(u, h, in, now)
	}
	if u.ticked || u.renews {
		h.renew(now, u.ticked)
	}
	return refused
}

// reserve counts one more record of h, if there is room for it.
func (tb *table) reserve(h *host) bool {
	if tb.records >= limit.FleetRecords || h.records >= limit.FleetHostRecords {
		return false
	}
	tb.records++
	h.records++
	return true
}

func (tb *table) storeCommands(h *host, u *update, now time.Time) (refused uint64) {
	for i := range u.report.Commands {
		c := &u.report.Commands[i]
		e := h.commands[c.Name]
		if e == nil || !tb.live(&e.lease, now) {
			if !tb.names[c.Name] && len(tb.names) >= limit.FleetCommands || !tb.reserve(h) {
				refused++
				continue
			}
			tb.names[c.Name] = true
		}
		tb.store(h, u, e, c, now)
	}
	for _, d := range u.report.Details {
		if e := h.commands[d.Name]; e != nil {
			if e.estimate != nil {
				d.Transitions = e.estimate.transitions
			}
			h.shift.detail(&d)
			e.detail = &d
		}
	}
	return refused
}

func (tb *table) storeOthers(h *host, u *update, now time.Time) (refused uint64) {
	store := func(key recordKey, record any) {
		if h.others[key] != nil || tb.reserve(h) {
			h.others[key] = &otherRecord{lease{seen: now, standing: u.standing}, record}
		} else {
			refused++
		}
	}
	for _, b := range u.report.Bulkheads {
		store(recordKey{"bulkhead", b.Name}, &b)
	}
	for _, c := range u.report.Collapsers {
		store(recordKey{"collapser", c.Name}, &c)
	}
	for _, t := range u.report.Targets {
		if key := (recordKey{"target", t.Name}); u.merged && isLost(&t) {
			store(key, &t)
		} else {
			delete(h.others, key)
		}
	}
	return refused
}

// renew extends the leases of standing records.
func (h *host) renew(now time.Time, endOthers bool) {
	for _, e := range h.commands {
		if e.standing && e.estimate != nil {
			e.estimate.countTotals(&e.record, now.Sub(e.seen))
		}
	}
	h.leases(func(l *lease) {
		if l.standing {
			l.seen = now
		} else if endOthers {
			l.ended = true
		}
	})
}

func (tb *table) hostFor(t *target, u *update) *host {
	h := tb.hosts[u.instance]
	if h == nil {
		h = &host{cluster: t.Cluster, backlogCounted: u.merged && u.restarted, commands: map[string]*entry{}, others: map[recordKey]*otherRecord{}}
		tb.hosts[u.instance] = h
	}
	if h.cluster != t.Cluster {
		for _, e := range h.commands {
			tb.settle(h, e)
		}
	}
	h.target, h.cluster, t.host = t, t.Cluster, h
	return h
}

func (tb *table) remove(h *host, u *update, gone feed.Removed) {
	switch gone.Type {
	case "command":
		if e := h.commands[gone.Name]; e != nil {
			e.ended, e.standing, e.evicted = true, false, !u.emptied
		}
	case "incident":
		delete(tb.incidents, incidentKey{u.reporter(), gone.Name})
	default:
		delete(h.others, recordKey(gone))
	}
}

// store puts c in its entry, which is nil if it is new.
func (tb *table) store(h *host, u *update, e *entry, c *feed.Command, now time.Time) {
	isNew := e == nil
	if isNew {
		e = new(entry)
		h.commands[c.Name] = e
	}
	h.shift.command(c)
	if u.kind == kindHystrix || u.kind == kindTurbine {
		e.complete(c, u.kind, now, tb.expiry)
	}
	switch {
	case isNew && (h.backlogCounted || e.estimate == nil && tb.wasForgotten(u.instance, c)):
		e.base = new(totalsOf(c))
	case isNew:
		e.backlog = c.Total
	case c.Defined != e.record.Defined || totalsOf(&e.record).exceeds(totalsOf(c)):
		tb.settle(h, e)
		e.base = nil
	default:
		tb.noteBacklog(h, e, c)
	}
	e.assess(c, isNew, now)
	e.record, e.lease, e.evicted = *c, lease{seen: now, standing: u.standing}, false
}

// assess gives c, the next record for e, its condition. Hystrix does not say when trouble
// began, so that is worked out by watching.
func (e *entry) assess(c *feed.Command, isNew bool, now time.Time) {
	e.unassessed = c.Condition.Level == ""
	if e.unassessed && !isNew && bucket.Counts(c.Rolling).Lost() > 0 {
		if c.TroubleSince = e.record.TroubleSince; e.record.Lost == 0 {
			c.TroubleSince = now.UnixMilli()
		}
	}
	c.ErrorPercent = percent(c.Errors, c.Calls)
	c.Assess()
}

// noteBacklog is for a command from another fleet, whose totals jump when a host joins that one.
func (tb *table) noteBacklog(h *host, e *entry, c *feed.Command) {
	if c.Hosts == nil || e.record.Hosts == nil || c.Hosts.Backlog == e.record.Hosts.Backlog {
		return
	}
	joined := c.Hosts.Backlog
	subtract(joined[:], e.record.Hosts.Backlog[:])
	if h.backlogCounted {
		tb.settle(h, e)
		add(e.base.counts[:], joined[:])
		e.base.latency = c.TotalLatency
	} else {
		add(e.backlog[:], joined[:])
	}
}

func (tb *table) settle(h *host, e *entry) {
	key := ledgerKey{h.cluster, e.record.Name}
	if tb.ledger[key] == nil {
		tb.ledger[key] = new(account)
	}
	tb.ledger[key].addEntry(e)
	e.base, e.backlog = new(totalsOf(&e.record)), feed.Counts{}
}

func (tb *table) wasForgotten(instance string, c *feed.Command) bool {
	return slices.ContainsFunc(tb.forgotten[:], func(forgotten map[string]int64) bool {
		defined, ok := forgotten[instance]
		return ok && c.Defined <= defined
	})
}
