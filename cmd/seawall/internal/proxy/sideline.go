package proxy

import (
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/limit"
)

// SideSuffix follows a route's name in the name of its side command.
const SideSuffix = " (failing paths and clients)"

const (
	// suspectAfter is how many failures in a row make a key suspect.
	suspectAfter = 4
	// memory is how long a key's failures, or the success of others, count as evidence.
	memory = 30 * time.Second
	// yieldTime is how long after another request was refused a suspect leaves the probe to it.
	yieldTime = 10 * time.Second
	// hangTime is how long a client must have waited before it left, for that to count against its keys.
	hangTime = time.Second
)

// A verdict is what one request showed.
type verdict int

const (
	unclear  verdict = iota // nothing about its path or client
	answered                // that they work, but little about the upstream
	served
	failed
)

// judge is the verdict on a request at its headers. cause is nil if resp is the upstream's.
func (x *exchange) judge(resp *http.Response, cause error) verdict {
	if cause == nil && x.grpc {
		if cause = judgeGRPC(resp.Header); seawall.IsBadRequest(cause) {
			return answered
		}
	}
	op, _ := errors.AsType[*net.OpError](cause)
	switch {
	case cause == nil && resp.StatusCode < http.StatusBadRequest:
		return served
	case cause == nil && !x.route.failing(resp.StatusCode):
		return answered
	case op != nil && op.Op == "dial", seawall.IsBadRequest(cause), x.body.Broken() != nil,
		errors.Is(cause, seawall.ErrOpen), errors.Is(cause, seawall.ErrRejected), errors.Is(cause, seawall.ErrLimited),
		cause != nil && x.in.Context().Err() != nil && time.Since(x.began) < hangTime:
		return unclear
	default:
		return failed
	}
}

func (x *exchange) report(cause error) {
	x.route.sideline.report(x.in, x.began, x.verdict, cause)
	x.verdict = unclear
}

// keys are hashes of what a failure could be particular to: the method and path, the same with the query, with
// ids left out, and with the last segment left out, then the client, and the client with its cookies.
type keys [6]uint64

// A streak is the failures of one key since it last worked.
type streak struct {
	length    int // until it was sidelined
	last      time.Time
	suspected time.Time // when length reached suspectAfter
	sidelined bool
}

// A sideline keeps one failing path or client from opening a route's circuit for all. A key that fails
// several times, and again after another request has been served, is sidelined. Its requests then go through
// a side command, which has no breaker, until one of them works or nothing else is being served.
type sideline struct {
	main    *seawall.Command
	seed    maphash.Seed
	logging rate.Sometimes
	inUse   atomic.Bool // streaks is not empty

	mu      sync.Mutex
	side    *seawall.Command // made when it is first needed
	removed bool
	streaks map[uint64]*streak
	swept   time.Time
	served  time.Time // when the last request that was served began

	// If the circuit opens before a key can be sidelined, that key must not take every probe.
	culprit keys                       // what all the failures since the last success share, or zero
	run     int                        // their number
	waiting [len(keys{}) + 1]time.Time // by likeness to culprit, when a request that is not sidelined was last refused
	refusal error
}

func newSideline(main *seawall.Command) *sideline {
	return &sideline{main: main, seed: maphash.MakeSeed(), logging: rate.Sometimes{Interval: time.Second}, streaks: map[uint64]*streak{}}
}

func (s *sideline) keysOf(r *http.Request) keys {
	var shape maphash.Hash
	shape.SetSeed(s.seed)
	shape.WriteString(r.Method)
	for segment := range strings.SplitSeq(r.URL.Path, "/") {
		if shape.WriteByte('/'); !strings.ContainsAny(segment, "0123456789") {
			shape.WriteString(segment)
		}
	}
	path, h := r.URL.Path, r.Header
	hash := func(kind, a, b, c string) uint64 { return maphash.Comparable(s.seed, [4]string{kind, a, b, c}) }
	client := [4]string{addressOf(r), h.Get("X-Forwarded-For"), h.Get("Authorization"), h.Get("X-Api-Key")}
	folder := path[:strings.LastIndexByte(strings.TrimSuffix(path, "/"), '/')+1]
	return keys{
		hash("path", r.Method, path, ""), hash("query", r.Method, path, r.URL.RawQuery), shape.Sum64(), hash("folder", r.Method, folder, ""),
		maphash.Comparable(s.seed, client), maphash.Comparable(s.seed, [5]string{client[0], client[1], client[2], client[3], h.Get("Cookie")}),
	}
}

// likeness is how many of culprit's keys are in k.
func (s *sideline) likeness(k keys) (n int) {
	for i := range k {
		if k[i] == s.culprit[i] {
			n++
		}
	}
	return n
}

func (s *sideline) sidelined(k keys) bool {
	return slices.ContainsFunc(k[:], func(key uint64) bool { return s.streaks[key] != nil && s.streaks[key].sidelined })
}

// choose returns the command for r, or the error with which r is refused so that another request may probe.
func (s *sideline) choose(r *http.Request, now time.Time) (*seawall.Command, error) {
	if !s.inUse.Load() {
		return s.main, nil
	}
	k, closed := s.keysOf(r), s.main.State() == breaker.Closed
	s.mu.Lock()
	defer s.mu.Unlock()
	sidelined := s.sidelined(k)
	var ahead []time.Time // of the requests with a better claim to the probe
	if sidelined {
		ahead = s.waiting[:]
	} else if s.run >= suspectAfter {
		ahead = s.waiting[:s.likeness(k)]
	}
	yield := slices.ContainsFunc(ahead, func(refused time.Time) bool { return now.Sub(refused) < yieldTime })
	switch {
	case !sidelined && !yield, s.main.Settings().Mode != seawall.Auto:
	case !closed && yield:
		return s.main, s.refusal
	case closed && sidelined && now.Sub(s.served) < memory:
		return s.side, nil
	}
	return s.main, nil
}

// report takes the verdict on a request, and the error that its call ended with.
func (s *sideline) report(r *http.Request, began time.Time, v verdict, cause error) {
	refused := errors.Is(cause, seawall.ErrOpen)
	if v != failed && !s.inUse.Load() || v == unclear && !refused {
		return
	}
	k, now := s.keysOf(r), time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweep(now)
	switch v {
	case failed:
		s.fail(r, k, now)
	case served:
		if s.run = 0; began.After(s.served) {
			s.served = began
		}
		fallthrough
	case answered:
		for _, key := range k {
			delete(s.streaks, key)
		}
	case unclear:
		if s.refusal = cause; !s.sidelined(k) {
			s.waiting[s.likeness(k)] = now
		}
	}
	s.inUse.Store(len(s.streaks) > 0)
}

func (s *sideline) fail(r *http.Request, k keys, now time.Time) {
	explained := s.sidelined(k)
	if s.run++; s.run == 1 {
		s.culprit = k
	}
	for i, key := range k {
		if key != s.culprit[i] {
			s.culprit[i] = 0
		}
		failures := s.streaks[key]
		if failures == nil && !explained && len(s.streaks) < limit.FailingKeys {
			failures = new(streak)
			s.streaks[key] = failures
		}
		if failures == nil || explained && !failures.sidelined {
			continue // the trouble is another key's
		}
		if failures.last = now; failures.sidelined {
			continue
		}
		if failures.length++; failures.length == suspectAfter {
			failures.suspected = now
		}
		if failures.length > suspectAfter && s.served.After(failures.suspected) {
			failures.sidelined = s.moveAside(r, failures.length)
			explained = failures.sidelined
		}
	}
}

// moveAside readies the side command for a key that has failed so many times, and reports whether it can be used.
func (s *sideline) moveAside(r *http.Request, failures int) bool {
	if s.removed || s.main.Settings().Mode != seawall.Auto || s.configure() != nil {
		return false
	}
	// The failures so far could still open the circuit. If nearly all are sidelined keys', it starts afresh.
	for _, other := range s.streaks {
		if other.sidelined {
			failures += other.length
		}
	}
	if 4*failures >= 3*int(s.main.Snapshot().Errors) {
		s.main.Reset()
	}
	s.logging.Do(func() {
		s.main.Engine().Logger().Warn("one path or client keeps failing while others succeed, so it no longer counts against the circuit",
			"command", s.main.Name(), "request", fmt.Sprintf("%.20s %.200s", r.Method, r.URL.EscapedPath()), "client", addressOf(r))
	})
	return true
}

// configure gives the side command the route's present settings, but no breaker, retry or hedge.
func (s *sideline) configure() (err error) {
	cfg := s.main.Settings()
	cfg.Mode, cfg.Attempts, cfg.Hedge, cfg.HedgePercentile = seawall.Disabled, 1, seawall.Off, seawall.Off
	if s.side != nil {
		return s.side.Configure(cfg)
	}
	s.side, err = s.main.Engine().Define(s.main.Name()+SideSuffix, cfg)
	return err
}

// sweep forgets old streaks, and makes room if there are too many.
func (s *sideline) sweep(now time.Time) {
	if now.Sub(s.swept) < time.Second {
		return
	}
	s.swept = now
	full := len(s.streaks) >= limit.FailingKeys
	maps.DeleteFunc(s.streaks, func(_ uint64, f *streak) bool { return now.Sub(f.last) > memory || full && !f.sidelined })
	if s.side != nil {
		_ = s.configure() // the settings may have been reloaded, and if the side command refuses them it keeps its own
	}
}

// remove takes the side command out of the engine.
func (s *sideline) remove() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed = true; s.side != nil {
		s.main.Engine().Remove(s.side.Name())
	}
}
