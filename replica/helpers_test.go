package replica_test

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/replica"
)

const usualLatency = 15 * time.Millisecond

var errDown = errors.New("down")

// A behavior is how a replica answers. luck is uniform in [0, 1).
type behavior func(ctx context.Context, luck float64) error

func wait(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func takes(d time.Duration) behavior {
	return func(ctx context.Context, luck float64) error {
		return wait(ctx, time.Duration(float64(d)*(0.8+0.4*luck)))
	}
}

func failsSome(share float64) behavior {
	return func(ctx context.Context, luck float64) error {
		if luck < share {
			return errDown
		}
		return healthy(ctx, luck)
	}
}

func breaksAfter(d time.Duration) behavior {
	return func(ctx context.Context, _ float64) error { return cmp.Or(wait(ctx, d), errDown) }
}

func healthy(ctx context.Context, luck float64) error { return takes(usualLatency)(ctx, luck) }
func hangs(ctx context.Context, _ float64) error      { return wait(ctx, time.Hour) }
func fails(context.Context, float64) error            { return errDown }
func refuses(context.Context, float64) error          { return replica.Failover(errDown) }

// A cluster is a simulated service, whose replicas have the addresses "0", "1" and so on.
type cluster struct {
	*replica.Set
	eng      *seawall.Engine
	patience time.Duration                         // of the callers, if they ever leave
	reads    bool                                  // calls are made as the HTTP transport makes a GET
	writes   float64                               // but for this share of them
	label    func(context.Context) context.Context // runs under mu

	mu        sync.Mutex
	random    *rand.Rand
	behaviors map[string]behavior
	streams   map[string]behavior // what follows the answer
	seen      tally
}

// A tally is what happened in one run. A call is lost if it fails or takes 300 ms.
type tally struct {
	calls, lost, shed int
	visits            map[string]int
}

func (t tally) share(address string) float64 { return float64(t.visits[address]) / float64(t.calls) }

func addresses(n int) (all []string) {
	for i := range n {
		all = append(all, strconv.Itoa(i))
	}
	return all
}

// simulate runs test on virtual time. The seed fixes the traffic.
func simulate(t *testing.T, seed uint64, replicas int, cfg seawall.Config, test func(t *testing.T, c *cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
		defer eng.Close()
		set, err := replica.New(eng.MustDefine("orders", cfg), addresses(replicas)...)
		require.NoError(t, err)
		defer set.Close()
		test(t, &cluster{
			Set: set, eng: eng, random: rand.New(rand.NewPCG(seed, 0)),
			behaviors: map[string]behavior{}, streams: map[string]behavior{}, seen: tally{visits: map[string]int{}},
		})
	})
}

func (c *cluster) set(b behavior, addresses ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, address := range addresses {
		c.behaviors[address] = b
	}
}

// stream has those replicas go on with b after they have answered. It is for before the calls start.
func (c *cluster) stream(b behavior, addresses ...string) {
	for _, address := range addresses {
		c.streams[address] = b
	}
}

// callerKey finds the caller's context, whose operation an attempt's own hides.
type callerKey struct{}

// adapt calls the service as an adapter does, and reads the stream to its end.
func (c *cluster) adapt(ctx context.Context) error {
	c.mu.Lock()
	call, read := c.NewCall(ctx, c.Service()), c.reads && c.random.Float64() >= c.writes
	c.mu.Unlock()
	finish, err := seawall.DoCall(ctx, c.Service(), func(guard *seawall.Call) (finish func() error, more bool, err error) {
		err = call.Attempt(guard.StreamContext(), guard, read, func(ctx context.Context, address string, _ time.Duration) error {
			_, err := c.serve(ctx, address)
			if rest := c.streams[address]; err == nil && rest != nil {
				finish = func() error { return guard.End(rest(ctx, 0.5)) }
			}
			return err
		})
		return finish, finish != nil, err
	})
	if finish != nil {
		return finish()
	}
	return err
}

func (c *cluster) serve(ctx context.Context, address string) (string, error) {
	c.mu.Lock()
	b, luck := c.behaviors[address], c.random.Float64()
	c.seen.visits[address]++
	c.mu.Unlock()
	if b == nil {
		b = healthy
	}
	return address, b(ctx, luck)
}

func (c *cluster) call() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if c.patience > 0 {
		defer time.AfterFunc(c.patience, cancel).Stop()
	}
	start := time.Now()
	if c.label != nil {
		c.mu.Lock()
		labeled := c.label(ctx)
		c.mu.Unlock()
		ctx = context.WithValue(labeled, callerKey{}, labeled)
	}
	var err error
	if c.reads || len(c.streams) > 0 {
		err = c.adapt(ctx)
	} else {
		_, err = replica.Do(ctx, c.Set, c.serve)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen.calls++
	if err != nil || time.Since(start) >= 300*time.Millisecond {
		c.seen.lost++
	}
	if errors.Is(err, seawall.ErrShed) {
		c.seen.shed++
	}
	return err
}

// run makes calls at random times, at a mean rate per second, and waits for them.
func (c *cluster) run(rate float64, d time.Duration) tally {
	c.seen = tally{visits: map[string]int{}}
	var calls sync.WaitGroup
	for end := time.Now().Add(d); time.Now().Before(end); {
		calls.Go(func() { _ = c.call() })
		c.mu.Lock()
		gap := c.random.ExpFloat64() / rate
		c.mu.Unlock()
		time.Sleep(time.Duration(gap * float64(time.Second)))
	}
	calls.Wait()
	synctest.Wait()
	return c.seen
}

func (c *cluster) command(address string) *seawall.Command { return c.eng.Command("orders@" + address) }

// opened counts the times that a replica's circuit has opened.
func (c *cluster) opened(address string) uint64 {
	return c.command(address).Status().Breaker.Entered[breaker.Open]
}

func (c *cluster) serviceOpened() uint64 { return c.Service().Status().Breaker.Entered[breaker.Open] }
