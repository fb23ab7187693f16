package seawall

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/limit"
)

const (
	overflowKey = "(overflow)"
	// sweepsPerIdle is how finely idleness is measured.
	sweepsPerIdle = 4
	// evicting marks a member that a sweep has chosen, and that Get must no longer return.
	evicting = -1
	// troubledIdle is how long a circuit that is not closed is remembered, at the least.
	troubledIdle = 24 * time.Hour
)

// KeyedConfig configures commands that are made on demand.
type KeyedConfig struct {
	// Config is the Config of each.
	Config Config
	// MaxKeys limits how many exist at once. Zero means 1,000.
	MaxKeys int
	// Idle is how long one lasts unused. Zero means 10 minutes, and Off means for ever. One whose
	// circuit is not closed lasts a day at least.
	Idle time.Duration
}

// Keyed is a family of commands, one for each host, shard or tenant, so that one in trouble does not
// cut off the rest.
//
// Keys beyond MaxKeys, and keys that do not make a valid name, share one command named for the key
// "(overflow)". It has the timeout and the bulkhead, but its breaker is disabled, so that junk keys
// cannot cut off a real one that lands beside them.
type Keyed struct {
	engine   *Engine
	prefix   string
	cfg      KeyedConfig
	members  sync.Map // by key, of *member; changed under engine.mu
	count    atomic.Int32
	spare    *Command         // stands in for the overflow if the engine has no room for that
	limiter  bulkhead.Limiter // for all its commands, if they are a server's routes
	sweeper  *time.Timer
	removals uint64 // the engine's, when last looked for
}

// A family stands for the Keyed that are alike in what a reload could break.
type family struct{ overflow, bulkhead string }

type member struct {
	cmd  *Command
	own  bool         // made here, not found in the engine
	idle atomic.Int32 // sweeps since it was last asked for, or evicting
}

// DefineKeyed returns a family whose commands are named prefix+key. If the engine already has a
// command of that name, the family uses it, which is how one key gets settings of its own in code.
func (e *Engine) DefineKeyed(prefix string, cfg KeyedConfig) (*Keyed, error) {
	cfg.MaxKeys, cfg.Idle = cmp.Or(cfg.MaxKeys, limit.DefaultKeys), cmp.Or(cfg.Idle, 10*time.Minute)
	name := prefix + overflowKey
	if err := firstError(
		checkName(name),
		within("MaxKeys", &cfg.MaxKeys, 1, limit.Commands),
		offOrWithin("Idle", &cfg.Idle, limit.MinInterval, limit.MaxDuration),
	); err != nil {
		return nil, fmt.Errorf("seawall: keyed commands %.40q: %w", prefix, err)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	spare := Config{Mode: Disabled}.Over(cfg.Config)
	if _, err := e.resolve(e.source, name, &cfg.Config, Config{}); err != nil {
		return nil, err
	}
	s, err := e.resolve(e.source, name, &spare, Config{})
	if err != nil {
		return nil, err
	}
	e.families[family{name, cfg.Config.Bulkhead}] = &cfg.Config
	k := &Keyed{engine: e, prefix: prefix, cfg: cfg, spare: newCommand(e, name, &spare, s)}
	k.spare.removed.Store(true)
	k.spare.breaker.Close()
	k.sweeper = time.AfterFunc(time.Hour, k.sweep)
	k.sweeper.Stop()
	return k, nil
}

// Get returns the command for key, and makes it if need be. Ask for it on each call rather than
// keeping it, since that is what shows it to be in use.
func (k *Keyed) Get(key string) *Command {
	if c := k.lookup(key); c != nil {
		return c
	}
	return k.add(key)
}

// Remove forgets key, and reports whether it was known. Its command leaves the engine, unless that was
// there before the family asked for it.
func (k *Keyed) Remove(key string) bool {
	k.engine.mu.Lock()
	defer k.engine.mu.Unlock()
	m, ok := k.members.Load(key)
	if ok {
		k.evict(key, m.(*member))
	}
	return ok
}

// Len is the number of keys that have a command of their own.
func (k *Keyed) Len() int { return int(k.count.Load()) }

func (k *Keyed) lookup(key string) *Command {
	found, ok := k.members.Load(key)
	if !ok {
		return nil
	}
	m := found.(*member)
	if m.cmd.removed.Load() {
		return nil
	}
	for idle := m.idle.Load(); idle != 0 && !m.idle.CompareAndSwap(max(idle, 0), 0); idle = m.idle.Load() {
		if idle == evicting {
			return nil
		}
	}
	return m.cmd
}

func (k *Keyed) add(key string) *Command {
	e := k.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := k.lookup(key); c != nil {
		return c
	}
	if stale, ok := k.members.Load(key); ok {
		k.evict(key, stale.(*member))
	}
	if k.Len() >= k.cfg.MaxKeys && k.removals != e.removals {
		k.removals = e.removals
		k.forgetRemoved()
	}
	if len(key) > limit.NameBytes || strings.HasSuffix(key, overflowKey) {
		return k.overflowing()
	}

	name := k.prefix + key
	m := &member{cmd: e.commands[name]}
	if m.cmd == nil && k.Len() < k.cfg.MaxKeys {
		m.cmd, _ = e.define(strings.Clone(name), &k.cfg.Config) // the overflow takes a key that is refused
		if m.own = true; m.cmd != nil && k.cfg.Config.Role == Server {
			m.cmd.shareLimiter(&k.limiter)
		}
	}
	if m.cmd == nil {
		return k.overflowing()
	}
	k.members.Store(m.cmd.name[len(k.prefix):], m)
	if k.count.Add(1) == 1 {
		k.sweepLater()
	}
	return m.cmd
}

// overflowing returns the overflow command, which appears in the engine when first needed. engine.mu
// is held, as it is for evict and sweepLater.
func (k *Keyed) overflowing() *Command {
	e, name := k.engine, k.spare.name
	if c := e.commands[name]; c != nil {
		return c
	}
	if c, err := e.define(name, k.spare.own); err == nil {
		return c
	}
	return k.spare
}

// forgetRemoved frees the places of commands that were removed through the engine.
func (k *Keyed) forgetRemoved() {
	for key, found := range k.members.Range {
		if m := found.(*member); m.cmd.removed.Load() {
			k.evict(key.(string), m)
		}
	}
}

func (k *Keyed) evict(key string, m *member) {
	k.members.Delete(key)
	k.count.Add(-1)
	if m.own && !m.cmd.removed.Load() {
		k.engine.remove(m.cmd)
	}
}

func (k *Keyed) sweepLater() {
	if k.cfg.Idle == Off || k.Len() == 0 || k.engine.closed {
		delete(k.engine.sweeping, k)
		return
	}
	k.engine.sweeping[k] = true
	k.sweeper.Reset(k.cfg.Idle / sweepsPerIdle)
}

func (k *Keyed) sweep() {
	k.engine.mu.Lock()
	defer k.engine.mu.Unlock()
	for key, found := range k.members.Range {
		m := found.(*member)
		sweeps := m.idle.Add(1) - 1
		idle := time.Duration(sweeps) * (k.cfg.Idle / sweepsPerIdle)
		circuit := m.cmd.breaker.Status()
		switch {
		case m.cmd.slots.Held() > 0, m.cmd.streams.open.Load() > 0:
			m.idle.Store(0)
		case sweeps < sweepsPerIdle:
		case circuit.Trip.Time.IsZero() && circuit.State != breaker.ForcedOpen || circuit.State == breaker.Disabled || idle >= troubledIdle:
			if m.idle.CompareAndSwap(sweeps+1, evicting) { // unless Get has just returned it
				k.evict(key.(string), m)
			}
		}
	}
	k.sweepLater()
}
