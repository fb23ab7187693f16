package share

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// step is the time between new shares, and newsStep that between looks at the circuits.
	step     = 100 * time.Millisecond
	newsStep = 25 * time.Millisecond
	// settleTime is how long an instance must listen to have heard nearly everyone.
	settleTime = 2*round + step
)

// ErrDenied is what Publish returns if the instance may not take part. It then works alone.
var ErrDenied = errors.New("permission denied")

// A Network carries messages to all who subscribe. A peer calls it from one goroutine, and it must not call
// receive from there.
type Network interface {
	// Publish fails while the instance is cut off.
	Publish(subject string, data []byte) error
	// Subscribe lasts until cancel, through any outage.
	Subscribe(subject string, receive func(data []byte)) (cancel func())
}

// A Command is what one command shares.
type Command struct {
	Name    string
	Rate    float64 // of the whole fleet, in calls a second
	Limit   Limit   // nil unless Rate is positive
	Circuit Circuit // nil unless it shares evidence
}

// A Peer is one instance's part in the sharing. It uses the network only once a command shares something.
type Peer struct {
	network Network
	list    func() []Command
	log     *slog.Logger
	id      string
	group   int
	random  *rand.Rand

	// Only its own goroutine uses these.
	unsubscribe []func()
	reported    time.Time
	online      time.Time // since when every message could be sent
	denied      bool
	overLimit   sync.Once
	splitters   map[string]*splitter
	witnesses   map[string]*witness // what they hold needs mu

	mu      sync.Mutex // taken before a command's locks
	census  census
	skipped uint64
}

// NewPeer makes a peer for the commands that list gives at any moment. Instance must be unique in the fleet.
func NewPeer(network Network, instance string, list func() []Command, log *slog.Logger) *Peer {
	random := rand.New(rand.NewPCG(hash(instance), 0))
	return &Peer{
		network: network, list: list, log: log, random: random,
		id: instance, group: random.IntN(groups),
		census: census{members: map[string]source{}}, splitters: map[string]*splitter{}, witnesses: map[string]*witness{},
	}
}

// Start gives the commands their first shares, and works until ctx ends. Then it says goodbye, and closes done.
// The commands keep their last shares.
func (p *Peer) Start(ctx context.Context) (done <-chan struct{}) {
	p.step(time.Now())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer p.leave()
		steps, polls := time.NewTicker(step), time.NewTicker(newsStep)
		defer steps.Stop()
		defer polls.Stop()
		for {
			var poll <-chan time.Time
			if len(p.witnesses) > 0 {
				poll = polls.C
			}
			select {
			case <-steps.C:
				p.step(time.Now())
			case <-poll:
				p.tellNews(time.Now())
			case <-ctx.Done():
				return
			}
		}
	}()
	return ended
}

// Skipped counts the messages that could not be used.
func (p *Peer) Skipped() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.skipped
}

// step follows changes of settings, reports if a round has passed, and sets the shares.
func (p *Peer) step(now time.Time) {
	commands := p.list()
	if len(commands) == 0 {
		p.leave()
		return
	}
	if p.unsubscribe == nil {
		p.subscribe(now)
	}
	p.track(commands, now)
	if now.Sub(p.reported) > round-step/2 {
		p.reported = now
		p.report(p.ownFigures(now), now)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for name, s := range p.splitters {
		s.update(p.census.others(name, now), now, now.Sub(p.online), p.denied)
	}
	for name, w := range p.witnesses {
		w.refresh(p.census.others(name, now), now)
	}
}

func (p *Peer) subscribe(now time.Time) {
	p.online = now
	p.unsubscribe = []func(){
		p.listen(groupSubject(p.group), 1, p.census.hearMember),
		p.listen(sumsSubject, limit.ShareGroupMembers, func(m message, now time.Time) { p.census.hearSum(m, p.id, p.group, now) }),
	}
}

// listen passes on the others' messages under p.mu. Each may speak for so many instances.
func (p *Peer) listen(subject string, instances int, hear func(message, time.Time)) (cancel func()) {
	return p.network.Subscribe(subject, func(data []byte) {
		m, err := decode(data, instances)
		p.mu.Lock()
		if err != nil {
			p.skipped++
		} else if m.From != p.id {
			hear(m, time.Now())
		}
		skipped := p.skipped
		p.mu.Unlock()
		if err != nil && bits.OnesCount64(skipped) == 1 { // ever more rarely
			p.log.Warn("skipping a message from the fleet", "subject", subject, "error", err, "skipped", skipped)
		}
	})
}

// track starts and ends the splitters and witnesses. A command that is defined anew gets new ones.
func (p *Peer) track(commands []Command, now time.Time) {
	if len(commands) > limit.SharedCommands {
		commands = commands[:limit.SharedCommands]
		p.warnOfLimit()
	}
	splitters, witnesses := map[string]*splitter{}, map[string]*witness{}
	for _, c := range commands {
		if c.Limit != nil {
			s := p.splitters[c.Name]
			if s == nil || s.limit != c.Limit {
				s = &splitter{limit: c.Limit, began: now, size: math.MaxInt, peak: math.MaxInt}
			}
			s.rate, splitters[c.Name] = c.Rate, s
		}
		if c.Circuit != nil {
			w := p.witnesses[c.Name]
			if w == nil || w.circuit != c.Circuit {
				w = &witness{circuit: c.Circuit, last: c.Circuit.Evidence(), failing: map[string]time.Time{}}
				w.unsubscribe = p.listen(newsSubject(c.Name), 0, w.hear)
			}
			witnesses[c.Name] = w
		}
	}
	for name, w := range p.witnesses {
		if witnesses[name] != w {
			w.unsubscribe()
		}
	}
	p.splitters, p.witnesses = splitters, witnesses
}

func (p *Peer) warnOfLimit() {
	p.overLimit.Do(func() {
		p.log.Warn("too many commands share with the fleet, so the last by name work alone", "limit", limit.SharedCommands)
	})
}

func (p *Peer) ownFigures(now time.Time) map[string]figures {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := map[string]figures{}
	for name, s := range p.splitters {
		var f figures
		s.report(&f, now)
		own[name] = f
	}
	for name, w := range p.witnesses {
		f := own[name]
		w.report(&f, now)
		own[name] = f
	}
	return own
}

// report tells the group of the instance's figures and, if it speaks for the group, everyone of their sum.
func (p *Peer) report(own map[string]figures, now time.Time) {
	p.mu.Lock()
	if now.Sub(p.online) >= lostMemory { // while it is cut off itself, the others' silence means nothing
		p.census.forget(now.Add(-lostMemory))
	}
	var sum map[string]figures
	whole := true
	if now.Sub(p.online) > round-step/2 && p.census.speaks(p.id, now) {
		sum, whole = p.census.groupSum(own, now)
	}
	p.mu.Unlock()

	if !whole {
		p.warnOfLimit()
	}
	if sum != nil {
		_ = p.send(sumsSubject, message{Group: p.group, Commands: sum}) // the next message finds out
	}
	err := p.send(groupSubject(p.group), message{Commands: own})
	if p.denied = errors.Is(err, ErrDenied); err != nil {
		p.online = now
	}
}

func (p *Peer) tellNews(now time.Time) {
	for name, w := range p.witnesses {
		p.mu.Lock()
		n, tell := w.poll(now, p.random.Float64())
		p.mu.Unlock()
		if tell {
			_ = p.send(newsSubject(name), message{News: n}) // the next report finds out
		}
	}
}

func (p *Peer) send(subject string, m message) error {
	m.Version, m.From = version, p.id
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return p.network.Publish(subject, data)
}

// leave reports that the instance has nothing, so that the others take over its part of each rate at once.
func (p *Peer) leave() {
	if p.unsubscribe == nil {
		return
	}
	now := time.Now()
	p.report(nil, now)
	p.track(nil, now)
	for _, cancel := range p.unsubscribe {
		cancel()
	}
	p.unsubscribe = nil
	p.mu.Lock()
	defer p.mu.Unlock()
	p.census.forget(now.Add(round))
}
