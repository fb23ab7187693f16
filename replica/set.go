package replica

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/limit"
)

// ErrEmpty is the error for a call to a set that has no replicas.
var ErrEmpty = errors.New("no replicas")

// A Set is the replicas of one service. It is safe for concurrent use.
type Set struct {
	service *seawall.Command
	roster  atomic.Pointer[roster]
	refuge  refuge
	stopDNS func() // nil unless Resolve made the set

	mu        sync.Mutex
	shareSums [numSymptoms]float64 // of the members' shares
	suspects  []*member            // those that wait for a witness
	typical   time.Duration        // the latency of the faster replicas, or 0 while unknown
	overload  overload
	reviewed  time.Time
	reviewer  *time.Timer
	reviewDue bool
	closed    bool
}

// A roster is what a call needs in order to choose. It never changes once it is published.
type roster struct {
	all          []*member
	inService    int           // how many of them were, at the last review
	connectLimit time.Duration // see Sender
	// maxInFlight limits the calls to each replica, unless it is 0. See overload.
	maxInFlight int32
}

// A member is one replica.
type member struct {
	address string
	command *seawall.Command
	breaker *breaker.Breaker // the command's

	inFlight atomic.Int32 // calls and open streams
	streams  atomic.Int32
	cost     atomic.Uint32 // how much each call in flight counts against it, from unitCost up
	slowdown atomic.Uint32 // counts the times that it has been found slow
	hung     atomic.Bool   // its last call timed out, and the request was not to blame

	// These are guarded by Set.mu.
	record
	removed bool
}

func (m *member) inService() bool { return !m.breaker.State().Refusing() }

// ejected reports whether the replica is out of service, and not because it was forced to be.
func (m *member) ejected() bool {
	state := m.breaker.State()
	return state == breaker.Open || state == breaker.HalfOpen
}

// New returns a set of replicas whose calls go through service. An address is any text that tells your
// function where to call, such as host:port. It shows on the dashboard, so it must hold no secret.
func New(service *seawall.Command, addresses ...string) (*Set, error) {
	s := &Set{service: service, reviewed: time.Now()}
	s.roster.Store(new(roster))
	if err := s.Update(addresses...); err != nil {
		return nil, err
	}
	return s, nil
}

// Service returns the command that the set's calls go through.
func (s *Set) Service() *seawall.Command { return s.service }

// Addresses returns the present replicas.
func (s *Set) Addresses() []string {
	members := s.roster.Load().all
	addresses := make([]string, len(members))
	for i, m := range members {
		addresses[i] = m.address
	}
	return addresses
}

// Update replaces the list of replicas, or on an error changes nothing. Those that stay keep their
// circuits, new ones warm up, and calls in flight finish where they are. A repeated address counts once.
func (s *Set) Update(addresses ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return fmt.Errorf("seawall: %s: its set of replicas is closed", s.service.Name())
	case len(addresses) > limit.Replicas:
		return fmt.Errorf("seawall: %s: %d replicas, and the limit is %d", s.service.Name(), len(addresses), limit.Replicas)
	}

	old := map[string]*member{}
	for _, m := range s.roster.Load().all {
		old[m.address] = m
	}
	var all, added []*member
	listed := map[string]bool{}
	for _, address := range addresses {
		if listed[address] {
			continue
		}
		m := old[address]
		if m == nil {
			var err error
			if m, err = s.newMember(address); err != nil {
				s.removeCommands(added...)
				return err
			}
			added = append(added, m)
		}
		all, listed[address] = append(all, m), true
	}

	for address, m := range old {
		if !listed[address] {
			m.removed = true
			s.refuge.forget(m)
			s.removeCommands(m)
		}
	}
	if len(added) < len(all) { // otherwise there is no replica to carry the load meanwhile
		for _, m := range added {
			m.joined = time.Now()
			for of, sum := range s.shareSums { // with no symptoms, it would make the others' look unusual
				m.shares[of] = sum / float64(max(s.roster.Load().inService, 1))
			}
		}
	}
	s.review(all)
	return nil
}

// Close stops following DNS, and takes the replicas' commands out of the engine. The service's command
// stays. Calls that still use the set go to the replicas that it had.
func (s *Set) Close() {
	if s.stopDNS != nil {
		s.stopDNS()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	if s.reviewer != nil {
		s.reviewer.Stop()
	}
	s.removeCommands(s.roster.Load().all...)
}

func (s *Set) newMember(address string) (*member, error) {
	if address == "" {
		return nil, fmt.Errorf("seawall: %s: a replica's address is empty", s.service.Name())
	}
	service := s.service.Settings()
	command, err := s.service.Engine().Define(s.service.Name()+"@"+address, seawall.Config{
		ReplicaOf: s.service.Name(), Group: service.Group,
		// The service's command has these, and the engine's defaults must not apply them twice.
		Timeout: seawall.Off, MaxConcurrent: seawall.Off, MaxStreams: seawall.Off, Queue: seawall.Off, Rate: seawall.Off,
		FleetRate: seawall.Off, ShareEvidence: seawall.Off, InjectErrors: seawall.Off, InjectDelay: seawall.Off,
		// A threshold would open every replica's circuit for a request that fails everywhere.
		Policy: seawall.Standard, ErrorPercent: seawall.Off, Streak: seawall.Off, SlowCall: seawall.Off,
		MinCalls: 1, // so that a replica's breaks are weighed against its open streams, however few
		Sleep:    firstSleep, MaxSleep: maxSleep, Ramp: seawall.Off,
	})
	if err != nil {
		return nil, err
	}
	return &member{address: address, command: command, breaker: command.Breaker()}, nil
}

func (s *Set) removeCommands(members ...*member) {
	for _, m := range members {
		s.service.Engine().Remove(m.command.Name())
	}
}
