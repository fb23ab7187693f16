package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/replica"
)

var errDown = errors.New("down")

// load makes the calls, and keeps its own count of them to hold the engine's against.
type load struct {
	eng     *seawall.Engine
	fixed   []*seawall.Command
	tenants *seawall.Keyed
	service *replica.Set
	labeled []context.Context // with each operation, tenant and priority

	mu   sync.Mutex
	made map[*seawall.Command]uint64

	// Of the commands that audit has finished with.
	audited, trips, evicted uint64
	counts                  bucket.Counts
}

func newLoad(eng *seawall.Engine) *load {
	l := &load{eng: eng, made: map[*seawall.Command]uint64{}}
	for i, cfg := range []seawall.Config{
		{},
		{Timeout: seawall.Off, MaxConcurrent: seawall.Off, LatencyWindow: seawall.Off},
		{Policy: seawall.Adaptive},
		{Isolation: seawall.Goroutine, Bulkhead: "pool"},
		{Bulkhead: "pool", Streak: 5, Ramp: 5 * time.Millisecond},
		{Attempts: 3, Backoff: seawall.Zero, MaxFallbacks: 1},
		{MaxConcurrent: 1, SlowCall: time.Millisecond, Probes: 3, ProbeSuccesses: 5},
		{Hedge: 200 * time.Microsecond, Attempts: 2, Backoff: seawall.Zero},
		{HedgePercentile: 95, WindowCalls: 50},
		{Rate: 20_000, Burst: 10, Queue: 1, CountLocal: seawall.On},
		{MaxStreams: 2, Queue: 1, InjectErrors: 5},
		{Role: seawall.Server, Policy: seawall.Adaptive},
	} {
		l.fixed = append(l.fixed, eng.MustDefine(fmt.Sprint("fixed-", i), cfg))
	}
	for i := range 60 {
		ctx := seawall.WithOperation(context.Background(), "op", strconv.Itoa(i%4))
		l.labeled = append(l.labeled, seawall.WithPriority(seawall.WithTenant(ctx, strconv.Itoa(i%5)), seawall.Priority(i%3-1)))
	}
	l.tenants = measure.Must(eng.DefineKeyed("tenant/", seawall.KeyedConfig{MaxKeys: 50, Idle: 20 * time.Millisecond}))
	l.service = measure.Must(replica.New(eng.MustDefine("service", seawall.Config{Attempts: 2, Backoff: seawall.Zero, Hedge: time.Millisecond}), "0", "1", "2"))
	return l
}

func (l *load) call(random *rand.Rand, calls int) {
	made := map[*seawall.Command]uint64{}
	for range calls {
		// Every 50 ms other dependencies are sick, and other tenants are busy.
		era := int(time.Now().UnixMilli() / 50)
		n := random.IntN(len(l.fixed) + 2)
		if n > len(l.fixed) {
			made[l.service.Service()]++
			l.callReplica(random.IntN(20_000), strconv.Itoa(era/4%5))
			continue
		}
		var cmd *seawall.Command
		if n < len(l.fixed) {
			cmd = l.fixed[n]
		} else {
			cmd = l.tenants.Get(strconv.Itoa(era/2*20 + random.IntN(40)))
		}
		made[cmd]++
		ctx, operation := context.Background(), random.IntN(2*len(l.labeled))
		if operation < len(l.labeled) {
			ctx = l.labeled[operation]
		}
		callOnce(ctx, cmd, random.IntN(20_000), random.IntN(100), (era+n)%8 == 0 || (era+n)%8 == 4 && operation%4 != 0)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for cmd, n := range made {
		l.made[cmd] += n
	}
}

func (l *load) callReplica(fate int, sick string) {
	_, _ = replica.Do(context.Background(), l.service, func(ctx context.Context, address string) (int, error) {
		switch {
		case fate < 5:
			<-ctx.Done()
			return 0, ctx.Err()
		case address != sick:
			return 1, nil
		case fate%2 == 0:
			return 0, replica.Failover(errDown)
		default:
			return 0, errDown
		}
	})
}

func callOnce(ctx context.Context, cmd *seawall.Command, fate, form int, sick bool) {
	defer func() {
		if p := recover(); p != nil && p != "planned" {
			panic(p)
		}
	}()
	cancel := func() {}
	if fate < 200 {
		ctx, cancel = context.WithTimeout(ctx, 5*time.Millisecond)
	}
	defer cancel()

	work := func(ctx context.Context) error {
		switch {
		case fate == 0:
			<-ctx.Done()
			return ctx.Err()
		case fate == 1:
			time.Sleep(4 * time.Millisecond) // ignoring its context
		case fate < 20:
			panic("planned")
		case fate < 200:
			cancel()
			return context.Canceled
		case fate < 400:
			return seawall.BadRequest(errDown)
		case fate < 500:
			runtime.Gosched() // so that calls overlap
		case fate < 1500 || sick:
			return errDown
		}
		return nil
	}
	fetch := func(ctx context.Context) (int, error) { return 1, work(ctx) }
	switch {
	case form < 50:
		_ = cmd.Run(ctx, work)
	case form < 78:
		_, _ = seawall.Do(ctx, cmd, fetch, seawall.Fallback(func(context.Context, error) (int, error) { return 0, nil }))
	case form < 88:
		if call, err := cmd.Begin(ctx); err == nil {
			defer call.End(errDown) //nolint:errcheck // it counts only after a panic
			streaming := call.StreamContext()
			if fate < 2 || call.Answer(nil) == nil { // those fates wait for the timeout, which Answer lifts
				_ = call.End(work(streaming))
			}
		}
	case form < 98:
		if call, err := cmd.Begin(ctx); err == nil {
			defer call.End(errDown) //nolint:errcheck // it counts only after a panic
			_ = call.End(work(call.Context()))
		}
	case form < 99:
		_, _ = seawall.Go(ctx, cmd, fetch).Wait()
	default:
		_, _ = seawall.Cached(seawall.WithRequestScope(ctx), cmd, 0, fetch)
	}
}

// audit checks each command that has been evicted, or with final every one, and then forgets it.
func (l *load) audit(final bool) error {
	for cmd, made := range l.made {
		evicted := l.eng.Command(cmd.Name()) != cmd
		var s seawall.Status
		counted := func() uint64 { return s.Total.Calls() }
		if !eventually(func() bool {
			s = cmd.Status()
			return counted() >= made && s.InFlight+s.Parked+s.Streams+s.Bulkhead.InFlight+s.Bulkhead.Queued == 0
		}) || counted() != made {
			return fmt.Errorf("%s: %d calls made and %d counted; %+v; %+v", cmd.Name(), made, counted(), s.Load, s.Bulkhead)
		}
		if evicted {
			l.evicted++
		}
		if evicted || final {
			l.audited, l.trips = l.audited+made, l.trips+s.Breaker.Entered[breaker.Open]
			l.counts.Merge(&s.Total)
			delete(l.made, cmd)
		}
	}
	return nil
}

// recover gives every command good calls until its circuit closes.
func (l *load) recover() error {
	for _, cmd := range l.eng.Commands() {
		if cmd.Settings().ReplicaOf != "" {
			if !eventually(func() bool {
				l.made[l.service.Service()]++
				l.callReplica(100, "")
				return !cmd.State().Refusing() && cmd.Snapshot().Load == health.Load{}
			}) {
				return fmt.Errorf("%s is still %v, with %+v", cmd.Name(), cmd.State(), cmd.Snapshot().Load)
			}
			continue
		}
		if !eventually(func() bool {
			l.made[cmd]++
			return cmd.Run(context.Background(), func(context.Context) error { return nil }) == nil && !cmd.State().Refusing()
		}) {
			return fmt.Errorf("%s is still %v", cmd.Name(), cmd.State())
		}
	}
	return nil
}
