package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// Do is [seawall.Do] on the set's service, and tells each attempt which replica to call. A retry or a hedge
// gets a replica that the call has not used, if there is one. When no replica can take the call, it is shed:
// the error matches [seawall.ErrShed].
func Do[T any](ctx context.Context, s *Set, fn func(ctx context.Context, address string) (T, error), options ...seawall.Option[T]) (T, error) {
	call := s.NewCall(s.service)
	return seawall.DoCall(ctx, s.service, func(guard *seawall.Call) (v T, more bool, err error) {
		err = call.Attempt(guard, func(address string) (err error) {
			v, err = fn(guard.Context(), address)
			return err
		})
		return v, false, err
	}, options...)
}

// Failover marks err as one after which the request can safely go to another replica, whatever it does. A
// refused connection is the usual case. It goes there at once, and that is neither a retry nor an error of
// the service. The mark keeps err's text, unwraps to err, and leaves nil alone.
func Failover(err error) error {
	if err == nil {
		return nil
	}
	return failover{err}
}

type failover struct{ error }

func (f failover) Unwrap() error { return f.error }

// cutFailover looks for the mark, and takes it off if it can, since it says nothing of an outer call.
func cutFailover(err error) (found bool, _ error) {
	if f, ok := err.(failover); ok { //nolint:errorlint // a mark that is deeper has to stay
		return true, f.error
	}
	_, found = errors.AsType[failover](err)
	return found, err
}

// A Call remembers the replicas that one call has used, over all its attempts. It is for the HTTP transport,
// which calls [seawall.Do] itself; other code should use [Do]. It is safe for concurrent use.
type Call struct {
	set     *Set
	command *seawall.Command
	excused bool // its errors are not held against replicas

	mu   sync.Mutex
	used []*member
	// Most calls make one attempt, and these save it two allocations.
	firstUsed    [1]*member
	firstAttempt attempt
}

// NewCall starts a call that goes through cmd, which is usually the service's. If it is another, and its breaker
// is disabled, the call's errors are taken to be the request's fault. That is for requests that fail everywhere.
func (s *Set) NewCall(cmd *seawall.Command) *Call {
	c := &Call{set: s, command: cmd, excused: cmd != s.service && cmd.State() == breaker.Disabled}
	c.used = c.firstUsed[:0]
	return c
}

// Attempt calls send with a replica's address, and with another after each error marked by [Failover]. Use
// it once in each attempt, with that attempt's Call. The last replica gets the
// same outcome as the attempt does.
func (c *Call) Attempt(guard *seawall.Call, send func(address string) error) error {
	a, ctx := c.newAttempt(), guard.Context()
	if !guard.Observe(a.end) {
		defer a.end(stream.Record{Kind: stream.Canceled}) // nothing will say how it went
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var passed, spent []*member // those that this attempt has passed over, and those not worth a last resort
	var lastErr error
	for failovers := 0; failovers < limit.Failovers; {
		v := c.next(passed, spent)
		if v.member == nil {
			break
		}
		if c.set.overloads(v.member) {
			return c.shed()
		}
		refusal := c.set.admit(&v)
		if refusal == nil {
			if !a.begin(v) {
				return cmp.Or(ctx.Err(), context.DeadlineExceeded)
			}
			var again bool
			if again, lastErr = cutFailover(send(v.member.address)); !again || ctx.Err() != nil {
				return lastErr
			}
			a.failOver(lastErr)
			failovers++
		}
		passed = append(passed, v.member)
		if v.lastResort || !errors.Is(refusal, seawall.ErrOpen) {
			spent = append(spent, v.member)
		}
	}

	switch {
	case lastErr != nil:
		return lastErr
	case len(c.set.roster.Load().all) == 0:
		return fmt.Errorf("seawall: %s: %w", c.command.Name(), ErrEmpty)
	default:
		return c.shed()
	}
}

// shed is an error that the command takes for a refusal of its own, and so not for a failure.
func (c *Call) shed() error {
	return &breaker.Refusal{Command: c.command.Name(), State: breaker.Closed}
}

func (c *Call) newAttempt() *attempt {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.firstAttempt.call == nil {
		c.firstAttempt.call = c
		return &c.firstAttempt
	}
	return &attempt{call: c}
}

// next chooses a replica that this attempt has not passed over. The visit has no member if none is left.
func (c *Call) next(passed, spent []*member) visit {
	r := c.set.roster.Load()
	c.mu.Lock()
	m := choose(r.available, c.used)
	if m != nil {
		if len(c.used) == 0 {
			m = c.set.refuge.insteadOf(m)
		}
		c.used = append(c.used, m)
	}
	c.mu.Unlock()
	if m == nil {
		m = leastLoaded(r.available, passed)
	}
	if m == nil {
		// An ejected replica may have recovered since its last probe, and is better than none.
		return visit{member: leastLoaded(r.all, spent), lastResort: true}
	}
	return visit{member: m}
}
