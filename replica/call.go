package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/limit"
)

// Do is [seawall.Do] on the set's service, and tells each attempt which replica to call. A retry or a hedge
// gets a replica that the call has not used, if there is one. When no replica can take the call, it is shed:
// the error matches [seawall.ErrShed].
func Do[T any](ctx context.Context, s *Set, fn func(ctx context.Context, address string) (T, error), options ...seawall.Option[T]) (T, error) {
	call := s.NewCall(ctx, s.service)
	return seawall.DoCall(ctx, s.service, func(guard *seawall.Call) (v T, more bool, err error) {
		err = call.Attempt(guard.Context(), guard, false, func(ctx context.Context, address string, _ time.Duration) (err error) {
			v, err = fn(ctx, address)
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
// which calls [seawall.DoCall] itself; other code should use [Do]. It is safe for concurrent use.
type Call struct {
	set     *Set
	command *seawall.Command
	labels  context.Context // has the call's operation and tenant

	mu   sync.Mutex
	used []*member
	// Most calls make one attempt, and these save it two allocations.
	firstUsed    [1]*member
	firstTaken   atomic.Bool
	firstAttempt attempt
}

// NewCall starts a call under ctx that goes through cmd, which is usually the service's.
func (s *Set) NewCall(ctx context.Context, cmd *seawall.Command) *Call {
	c := &Call{set: s, command: cmd, labels: ctx}
	c.used = c.firstUsed[:0]
	return c
}

// A Sender sends a request to a replica. Unless connectLimit is 0, another replica is left to try, and a
// connection that takes longer should be given up with an error marked by [Failover].
type Sender func(ctx context.Context, address string, connectLimit time.Duration) error

// Attempt calls send with a replica's address, and with another after each error marked by [Failover]. Use it once
// in each attempt, with that attempt's context and Call. The last replica gets the same outcome as the attempt.
// With read, the request is safe to repeat even if the command would not retry it.
func (c *Call) Attempt(ctx context.Context, guard *seawall.Call, read bool, send Sender) (lastErr error) {
	a := c.newAttempt()
	a.repeatable = read || guard.Repeatable()
	var passed, spent []*member // those that this attempt has passed over, and those not worth a last resort
	for failovers := 0; failovers < limit.Failovers; {
		to := c.next(passed, spent)
		m := to.member
		if m == nil {
			break
		}
		if c.set.overloads(m) {
			return c.shed()
		}
		refusal := seawall.ErrOpen
		if a.repeatable || to.lastResort || !c.set.resting(m) {
			refusal = a.begin(guard, to)
		}
		if refusal == nil {
			failovers++
			var again bool
			again, lastErr = cutFailover(a.send(ctx, to.more && failovers < limit.Failovers, send))
			if !again || ctx.Err() != nil {
				return lastErr
			}
			a.relay.Fail(lastErr)
			a.repeatable = a.repeatable && lastErr != errCut //nolint:errorlint // once is enough, since the request may be slow
		} else if err := ctx.Err(); err != nil {
			return err
		}
		passed = append(passed, m)
		if to.lastResort || !errors.Is(refusal, seawall.ErrOpen) {
			spent = append(spent, m)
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
	a := &c.firstAttempt
	if c.firstTaken.Swap(true) {
		a = new(attempt)
	}
	a.call, a.relay.Observer = c, a
	return a
}

// A choice is where an attempt goes next.
type choice struct {
	member     *member // nil if none is left
	more       bool    // the call has yet to use some replica that is in service
	lastResort bool    // every replica in service has been tried
}

// next chooses a replica that this attempt has not passed over.
func (c *Call) next(passed, spent []*member) choice {
	r := c.set.roster.Load()
	if to := c.nextUnused(r); to.member != nil {
		return to
	}
	if m := leastLoaded(r.all, passed, true); m != nil {
		return choice{member: m}
	}
	// An ejected replica may have recovered since its last probe, and is better than none.
	return choice{member: leastLoaded(r.all, spent, false), lastResort: true}
}

func (c *Call) nextUnused(r *roster) choice {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := choose(r.all, c.used)
	if m == nil {
		return choice{}
	}
	if len(c.used) == 0 {
		m = c.set.refuge.insteadOf(m)
	}
	c.used = append(c.used, m)
	left := r.inService
	for _, used := range c.used {
		if used.inService() {
			left--
		}
	}
	return choice{member: m, more: left > 0}
}
