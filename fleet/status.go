package fleet

import (
	"fmt"
	"strings"
	"time"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

// The states of a target.
const (
	stateConnecting = "connecting"
	stateUp         = "up"
	stateDown       = "down"
	stateSilent     = "silent"
	stateDuplicate  = "duplicate"
)

// The kinds of target.
const (
	kindSeawall = "seawall"
	kindHystrix = "hystrix"
	kindTurbine = "turbine"
	kindNATS    = "nats"
	kindDNS     = "dns"
)

// A target is a way that records arrive: a feed, an inbox, or one publisher to an inbox. It is guarded by
// Fleet.mu.
type target struct {
	feed.Target
	host      *host  // that it last spoke for
	hangUp    func() // ends its present connection, if it has one
	removed   bool
	recovered time.Time // when it last came up after a failure
}

// add lists a target, under a name that no other has. It returns nil if there are too many. f.mu is held.
func (f *Fleet) add(name, cluster string) *target {
	if len(f.targets) >= limit.FleetTargets {
		return nil
	}
	t := &target{hangUp: func() {}}
	t.Name = unusedName(name, func(name string) bool { return f.targets[name] != nil })
	t.Cluster, t.State, t.Since = cluster, stateConnecting, time.Now().UnixMilli()
	f.targets[t.Name] = t
	return t
}

// unusedName adds a number to a name that is taken.
func unusedName(wanted string, taken func(string) bool) string {
	name := wanted
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%s#%d", wanted, n)
	}
	return name
}

// remove takes a target and its host out of the view. f.mu is held.
func (f *Fleet) remove(t *target) {
	if t.host != nil && t.host.target == t {
		t.host.silence()
	}
	t.removed = true
	delete(f.targets, t.Name)
}

// setState logs only changes of state, so that a target which stays down is quiet. f.mu is held.
func (f *Fleet) setState(t *target, state, why string) {
	was := t.State
	t.State, t.Error = state, clip(why)
	if state == was {
		return
	}
	t.Since = time.Now().UnixMilli()
	switch {
	case state != stateUp:
		f.options.Logger.Warn("target "+state, "target", t.Name, "cluster", t.Cluster, "error", t.Error)
	case was != stateConnecting:
		t.recovered = time.Now()
		f.options.Logger.Info("target up", "target", t.Name, "cluster", t.Cluster)
	}
}

// locked is for readers, whose goroutines report on their targets.
func (f *Fleet) locked(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

// clip bounds text that came from a host.
func clip(text string) string {
	const maxBytes = 500
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}
