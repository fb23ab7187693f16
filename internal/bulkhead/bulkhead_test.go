package bulkhead

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

const ms = time.Millisecond

func labeled(tenant string, priority stream.Priority) context.Context {
	return context.WithValue(context.WithValue(context.Background(), label.TenantKey{}, tenant), label.PriorityKey{}, priority)
}

func request(tenant string, priority stream.Priority) Request {
	return Request{Context: labeled(tenant, priority), Patience: time.Hour}
}

func eachSeed(t *testing.T, name string, test func(*testing.T, uint64), more ...uint64) {
	for _, seed := range append([]uint64{0, 1, 2}, more...) {
		t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, seed) }) })
	}
}

// A line is a bulkhead with one slot, which is taken, and a log of what becomes of the calls that wait for it.
type line struct {
	Bulkhead
	holder          *Pass
	wg              sync.WaitGroup
	served, refused []string
}

func newLine(t *testing.T, room int) *line {
	l := new(line)
	l.Resize(1, room)
	var err error
	l.holder, err = l.Enter(request("holder", stream.PriorityCritical))
	require.NoError(t, err)
	return l
}

func (l *line) add(name string, r Request) {
	l.wg.Go(func() {
		p, err := l.Enter(r)
		if err != nil {
			l.refused = append(l.refused, name)
			return
		}
		l.served = append(l.served, name)
		time.Sleep(ms)
		l.Release(p)
	})
	synctest.Wait()
}

func (l *line) drain() {
	time.Sleep(ms)
	l.Release(l.holder)
	l.wg.Wait()
}

func TestCallsThatAreAlikeAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(t, 3)
		for _, name := range []string{"a", "b", "c", "d"} {
			l.add(name, request("", stream.PriorityNormal))
		}
		l.drain()
		assert.Equal(t, []string{"a", "b", "c"}, l.served)
		assert.Equal(t, []string{"d"}, l.refused)
	})
}

func TestQueueServesByPriorityAndThenTakesTenantsInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(t, 10)
		l.add("low", request("c", stream.PriorityLow))
		for _, name := range []string{"a1", "a2", "a3", "b1", "b2"} {
			l.add(name, request(name[:1], stream.PriorityNormal))
		}
		l.add("high", request("a", stream.PriorityHigh))
		l.drain()
		assert.Equal(t, []string{"high", "a1", "b1", "a2", "b2", "a3", "low"}, l.served)
	})
}

func TestFullQueueRefusesTheLeastImportantCallOfTheHeaviestTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(t, 6)
		retry := request("heavy", stream.PriorityNormal)
		retry.Retry = true
		l.add("retry", retry)
		for _, name := range []string{"h1", "h2", "h3"} {
			l.add(name, request("heavy", stream.PriorityNormal))
		}
		l.add("light", request("light", stream.PriorityNormal))
		l.add("low", request("light", stream.PriorityLow))
		for _, name := range []string{"x", "y", "z"} {
			l.add(name, request(name, stream.PriorityNormal))
		}
		l.add("h4", request("heavy", stream.PriorityNormal))
		l.add("hedge", Request{Context: labeled("", stream.PriorityCritical)})
		l.drain()
		assert.Equal(t, []string{"low", "retry", "h3", "h4", "hedge"}, l.refused)
	})
}

func TestWithNoQueueCallsThatAreAlikeNeverWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Bulkhead
		b.Resize(4, 0)
		for i := range 10 {
			_, err := b.Enter(request("same", stream.PriorityHigh))
			assert.Equal(t, i >= 4, err != nil)
		}
		_, err := b.Enter(request("other", stream.PriorityLow))
		assert.ErrorIs(t, err, ErrFull)
	})
}

// Each limit can pass 100 calls a second, and has no queue.
func TestWithNoQueueWhatMattersStillGetsThrough(t *testing.T) {
	limits := map[string]func() func(Request) error{
		"slots": func() func(Request) error {
			b := new(Bulkhead)
			b.Resize(4, 0)
			return func(r Request) (err error) {
				var p *Pass
				if b.Try() == 0 {
					if p, err = b.Enter(r); err != nil {
						return err
					}
				}
				time.Sleep(40 * ms)
				b.Release(p)
				return nil
			}
		},
		"rate": func() func(Request) error {
			rate := NewRate(100, 100, 0)
			return func(r Request) (err error) {
				if !rate.Try(time.Now()) {
					_, err = rate.Enter(r)
				}
				return err
			}
		},
	}
	for name, c := range map[string]struct {
		favored context.Context
		rate    float64
		flood   func(i int) context.Context
	}{
		"no label over low": {context.Background(), 60, func(int) context.Context { return labeled("", stream.PriorityLow) }},
		"high over none":    {labeled("", stream.PriorityHigh), 60, func(int) context.Context { return context.Background() }},
		"a light tenant":    {labeled("light", 0), 25, func(int) context.Context { return labeled("heavy", 0) }},
		"among ten heavy":   {labeled("light", 0), 1, func(i int) context.Context { return labeled(fmt.Sprint(i%10), 0) }},
	} {
		for kind, newLimit := range limits {
			eachSeed(t, name+"/"+kind, func(t *testing.T, seed uint64) {
				pass, start := newLimit(), time.Now()
				var wg sync.WaitGroup
				var sent, served [2]atomic.Int32
				for who, rate := range []float64{c.rate, 400} {
					wg.Go(func() {
						random := rand.New(rand.NewPCG(seed, uint64(who)))
						for time.Sleep(time.Duration(1-who) * time.Second); time.Since(start) < 10*time.Second; time.Sleep(time.Duration(random.ExpFloat64() / rate * 1e9)) {
							ctx := [...]context.Context{c.favored, c.flood(random.Int())}[who]
							wg.Go(func() {
								if sent[who].Add(1); pass(Request{Context: ctx, Patience: 500 * ms}) == nil {
									served[who].Add(1)
								}
							})
						}
					})
				}
				wg.Wait()
				assert.GreaterOrEqual(t, float64(served[0].Load()), 0.99*float64(sent[0].Load()))
				assert.InDelta(t, 1020, served[0].Load()+served[1].Load(), 180)
			})
		}
	}
}

func TestTenantsShareSlotsByTimeAndNotByCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Bulkhead
		b.Resize(8, 100)
		var wg sync.WaitGroup
		var busy [2]atomic.Int64
		start := time.Now()
		for i := range 40 {
			wg.Go(func() {
				for took := []time.Duration{10 * ms, 100 * ms}[i%2]; time.Since(start) < 10*time.Second; {
					p, err := b.Enter(request(fmt.Sprint(i%2), 0))
					require.NoError(t, err)
					time.Sleep(took)
					busy[i%2].Add(int64(took))
					b.Release(p)
				}
			})
		}
		wg.Wait()
		assert.InEpsilon(t, busy[0].Load(), busy[1].Load(), 0.3, "by calls, one would have ten times the other's")
	})
}

func TestTenantsAreBoundedAndTheHeavyOneIsRemembered(t *testing.T) {
	var b Bulkhead
	b.Resize(1, 0)
	for i := range 50 * limit.IdleTenants {
		for _, name := range []string{fmt.Sprint(i), "heavy"} {
			p, err := b.Enter(request(name, 0))
			require.NoError(t, err)
			b.Release(p)
		}
		require.LessOrEqual(t, len(b.tenants.byKey), limit.IdleTenants)
	}
	assert.Same(t, b.tenants.find("heavy", 0, time.Now()), b.tenants.classes[stream.PriorityNormal.Index()].heaviest)
}

func TestGrowthWakesWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(t, 1)
		l.add("a", request("", 0))
		l.Resize(2, 1)
		l.wg.Wait()
		assert.Equal(t, []string{"a"}, l.served)
	})
}

func TestNewcomerCannotTakeASlotThatIsOnItsWayToAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLine(t, 2)
		l.add("a", request("", 0))
		l.limit.Store(4) // as a Resize or a Release leaves it, until it has the lock
		assert.Zero(t, l.Try())
		l.drain()
	})
}

func TestSlotsAreNeverOverdrawnOrLost(t *testing.T) {
	for _, room := range []int{0, 5} {
		synctest.Test(t, func(t *testing.T) {
			var b Bulkhead
			b.Resize(3, room)
			var running atomic.Int32
			var wg sync.WaitGroup
			for seed := range uint64(20) {
				wg.Go(func() {
					random := rand.New(rand.NewPCG(seed, 0))
					for range 200 {
						ctx, cancel := context.WithTimeout(labeled(fmt.Sprint(random.IntN(3)), stream.Priority(random.IntN(4)-1)), time.Duration(random.IntN(4)))
						if p, err := b.Enter(Request{Context: ctx, Patience: time.Duration(random.IntN(4)), Retry: random.IntN(2) == 0}); err == nil {
							assert.LessOrEqual(t, running.Add(1), int32(3))
							time.Sleep(time.Duration(random.IntN(3)))
							running.Add(-1)
							b.Release(p)
						}
						cancel()
					}
				})
			}
			wg.Wait()
			assert.Zero(t, b.Held())
			assert.Zero(t, b.Queued())
			assert.Zero(t, b.tenants.calls)
		})
	}
}

func TestCallsThatWaitForTheRateFollowAChangeOfIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rate, start := NewRate(0.1, 1, 1), time.Now()
		time.AfterFunc(time.Second, func() { rate.Set(9, 1, 1) })
		for range 2 {
			_, err := rate.Enter(request("", 0))
			require.NoError(t, err)
		}
		assert.Equal(t, 1100*ms, time.Since(start).Round(ms))
	})
}
