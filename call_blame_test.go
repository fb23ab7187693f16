package seawall_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

var errNoDescriptors = &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("socket", syscall.EMFILE)}

func taking(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func returning(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

// leaving makes a call whose caller leaves after that long, by its deadline or by canceling.
func (r rig) leaving(after time.Duration, cancels bool, fn func(context.Context) error) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if cancels {
		defer time.AfterFunc(after, cancel).Stop()
	} else {
		ctx, cancel = context.WithTimeout(ctx, after)
		defer cancel()
	}
	return r.Run(ctx, fn)
}

func TestCallerThatLeavesIsJudgedByTheDependencysRecord(t *testing.T) {
	const cancels, deadline = true, false
	for _, c := range []struct {
		record, waits time.Duration
		how           bool
		cfg           seawall.Config
		want          stream.Kind
	}{
		{record: 300 * ms, waits: 150 * ms, how: deadline, want: stream.Canceled},
		{record: 300 * ms, waits: 550 * ms, how: cancels, want: stream.Canceled},
		{record: 300 * ms, waits: 750 * ms, how: deadline, want: stream.Timeout},
		{record: 300 * ms, waits: 750 * ms, how: cancels, want: stream.Timeout},
		{record: ms, waits: 90 * ms, how: deadline, want: stream.Canceled},
		{record: ms, waits: 100 * ms, how: cancels, want: stream.Timeout},
		{waits: 100 * ms, how: deadline, want: stream.Timeout},
		{waits: 900 * ms, how: cancels, want: stream.Canceled},
		{waits: time.Second, how: cancels, want: stream.Timeout},
		{waits: 2 * time.Second, how: cancels, cfg: seawall.Config{Timeout: seawall.Off}, want: stream.Timeout},
		{record: ms, waits: 2 * time.Second, how: deadline, cfg: seawall.Config{Role: seawall.Server}, want: stream.Canceled},
	} {
		inEitherIsolation(t, c.cfg.Over(seawall.Config{Timeout: 15 * time.Second}), func(r rig) {
			if c.record > 0 {
				r.repeat(20, taking(c.record))
				time.Sleep(time.Hour) // which the record outlasts
			}
			err := r.leaving(c.waits, c.how, await)
			assert.Equal(r.T, []int{1, 1}, []int{r.total(c.want), r.total(stream.Canceled | stream.Timeout)}, "%+v", c)
			assert.Equal(r.T, c.how == cancels, err == context.Canceled, "a caller that canceled gets its own error") //nolint:errorlint // that very error
			assert.Equal(r.T, c.how == deadline && c.waits >= 100*ms && c.cfg.Role == 0, r.total(stream.FallbackMissing) == 1)
		})
	}
}

func TestOurOwnTroubleShowsButOpensNothing(t *testing.T) {
	for name, c := range map[string]struct {
		cfg   seawall.Config
		fn    func(context.Context) error
		kind  stream.Kind
		cause string
	}{
		"bulkhead":    {seawall.Config{MaxConcurrent: 10}, taking(ms), stream.Rejected, "bulkhead full"},
		"queue":       {seawall.Config{MaxConcurrent: 1, Queue: 100}, taking(300 * ms), stream.Local, "timed out in our own queue"},
		"rate":        {seawall.Config{Rate: 10}, succeed, stream.Limited, "rate limit reached"},
		"descriptors": {seawall.Config{}, returning(errNoDescriptors), stream.Local, "too many open files"},
		"as text":     {seawall.Config{}, returning(errors.New(errNoDescriptors.Error())), stream.Local, "too many open files"},
	} {
		for _, c.cfg.CountLocal = range []seawall.Switch{seawall.Off, seawall.On} {
			withCommand(t, c.cfg, func(r rig) {
				together(100, func(int) { r.repeat(1, c.fn) })
				require.Equal(r.T, c.cfg.CountLocal == seawall.On, r.State() == breaker.Open, name)
				assert.GreaterOrEqual(r.T, r.total(c.kind), 10, name)
				assert.Equal(r.T, c.cause, r.Snapshot().Causes[0].Text)
				assert.Equal(r.T, 1, strings.Count(r.log.String(), "level=WARN"), name)
			})
		}
	}
}

func TestQueueDoesNotHideAHang(t *testing.T) {
	withCommand(t, seawall.Config{MaxConcurrent: 4, Queue: 200}, func(r rig) {
		together(400, func(i int) { time.Sleep(time.Duration(i) * 5 * ms); r.repeat(1, await) })
		r.is(breaker.Open)
	})
}

type sqlError string

func (e sqlError) Error() string    { return "duplicate key (email)=(secret@example.com)" }
func (e sqlError) SQLState() string { return string(e) }

func TestMissesAndRefusalsOfOneRequestAreAnswers(t *testing.T) {
	errMine := errors.New("mine")
	for err, want := range map[error]stream.Kind{
		fmt.Errorf("user: %w", sql.ErrNoRows): stream.Success, errors.New("redis: nil"): stream.Success, errMine: stream.Success,
		errors.Join(syscall.ECONNREFUSED, sql.ErrNoRows): stream.Failure, fmt.Errorf("%w: %w", errDown, sql.ErrNoRows): stream.Success,
		sqlError("23505"): stream.BadRequest, sqlError("57P01"): stream.Failure, errDown: stream.Failure,
	} {
		withCommand(t, seawall.Config{Classify: seawall.Answers(errMine)}, func(r rig) {
			assert.Equal(r.T, err, r.Run(r.Context(), returning(err)))
			assert.Equal(r.T, 1, r.total(want), err)
		})
	}
	withCommand(t, seawall.Config{Classify: func(error) stream.Kind { return stream.Failure }}, func(r rig) {
		r.repeat(20, returning(sql.ErrNoRows))
		r.is(breaker.Open)
	})
}

func TestOnlyEvidenceAboutTheDependencyOpensItsCircuit(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		usual := []time.Duration{2 * ms, 40 * ms, 300 * ms}[random.IntN(3)]
		cfg := seawall.Config{
			Policy: []seawall.Policy{seawall.Standard, seawall.Adaptive}[seed%2], Timeout: 15 * time.Second,
			MaxConcurrent: 10 + random.IntN(100), Queue: []int{seawall.Off, 50}[random.IntN(2)],
		}
		withCommand(t, cfg, func(r rig) {
			full := r.eng.MustDefine("inner", seawall.Config{MaxConcurrent: seawall.Zero})
			healthy := taking(usual)
			r.repeat(50, healthy)
			mischief := []func(){
				func() { r.repeat(1, healthy) },
				func() { _ = r.leaving(usual/2, true, healthy) },
				func() { _ = r.leaving(usual*9/10, false, healthy) },
				func() { r.repeat(1, returning(sql.ErrNoRows)) },
				func() { r.repeat(1, returning(errNoDescriptors)) },
				func() { r.repeat(1, func(ctx context.Context) error { return full.Run(ctx, healthy) }) },
				func() { _ = r.leaving(3*usual, false, func(ctx context.Context) error { return r.Run(ctx, healthy) }) },
			}
			var wg sync.WaitGroup
			for range 30 {
				act := mischief[random.IntN(len(mischief))]
				for range 1 << random.IntN(9) {
					wg.Go(act)
				}
				time.Sleep(time.Duration(random.IntN(3)*random.IntN(1000)) * ms)
			}
			wg.Wait()
			require.Empty(r.T, r.Status().Breaker.Recent, "seed %d", seed)

			broken, cancels := []func(context.Context) error{fail, await}[random.IntN(2)], random.IntN(2) == 0
			together(400, func(i int) {
				time.Sleep(time.Duration(i) * 50 * ms)
				_ = r.leaving(max(8*usual, 200*ms), cancels, broken) // a nested call may have succeeded after 3*usual
			})
			assert.NotZero(r.T, r.Status().Breaker.Entered[breaker.Open], "seed %d, with a tail of %v", seed, r.Snapshot().UsualTail)
		})
	}
}

func TestFunctionThatIgnoresItsTimeoutShowsItsRealLatency(t *testing.T) {
	withCommand(t, seawall.Config{Timeout: 100 * ms}, func(r rig) {
		r.repeat(3, func(context.Context) error { time.Sleep(5 * time.Second); return errDown })
		r.repeat(1, await)
		s := r.Snapshot()
		assert.Equal(r.T, []any{5 * time.Second, uint64(4), 3}, []any{s.Percentile(100), s.Latency.Count(), r.total(stream.Overrun)})
		assert.Equal(r.T, 1, strings.Count(r.log.String(), "ContextTimeoutEnabled"))
	})
}

type (
	rows struct{ context.Context }
	row  struct{ context.Context }
	tx   struct{ context.Context }
)

func (*rows) Close()                      {}
func (row) Scan(...any) error             { return nil }
func (tx) Rollback(context.Context) error { return nil }

func TestOpenResultKeepsItsContextUntilTheTimeout(t *testing.T) {
	inEitherIsolation(t, seawall.Config{}, func(r rig) {
		for _, c := range []struct {
			result any
			open   bool
		}{{&rows{}, true}, {row{r.Context()}, true}, {tx{r.Context()}, true}, {new(http.Response), true}, {io.NopCloser(nil), true}, {new(sql.NullString), false}, {7, false}, {nil, false}} {
			for _, parent := range []context.Context{r.Context(), context.Background()} {
				for _, looks := range []bool{false, true} {
					var kept context.Context
					_, err := seawall.Do(parent, r.Command, func(ctx context.Context) (any, error) {
						if kept = ctx; looks {
							ctx.Done()
						}
						return c.result, nil
					})
					require.NoError(r.T, err)
					time.Sleep(time.Second - 1)
					if !c.open {
						require.ErrorContains(r.T, context.Cause(kept), "the guarded function has returned")
						continue
					}
					require.NoError(r.T, kept.Err(), "%T", c.result)
					time.Sleep(time.Nanosecond)
					synctest.Wait()
					require.Equal(r.T, context.DeadlineExceeded, kept.Err())
				}
			}
		}
		assert.Zero(r.T, r.total(stream.Timeout))
		assert.Zero(r.T, r.Snapshot().Load)
	})
}

func TestOpenResultLeaksNothingUnderAParentThatLivesForEver(t *testing.T) {
	for _, cfg := range []seawall.Config{{}, {Timeout: seawall.Off, Hedge: time.Hour}} {
		withCommand(t, cfg, func(r rig) {
			value := new([100]byte)
			kept := weak.Make(value)
			_, err := seawall.Do(context.WithValue(r.Context(), r.T, value), r.Command, func(ctx context.Context) (*rows, error) {
				ctx.Done()
				return &rows{ctx}, nil
			})
			require.NoError(r.T, err)
			time.Sleep(2 * time.Minute)
			assert.True(r.T, collected(kept))
		})
	}
}

func TestDeadDependencyOpensBehindAnErrorThatIsPartlyOurs(t *testing.T) {
	for _, err := range []error{
		errors.Join(syscall.ECONNREFUSED, syscall.EADDRNOTAVAIL), status.Error(codes.Internal, "db: "+errNoDescriptors.Error()),
	} {
		withCommand(t, seawall.Config{}, func(r rig) {
			r.repeat(20, returning(err))
			r.is(breaker.Open)
		})
	}
}

func TestTimeInOurOwnQueueIsNoEvidence(t *testing.T) {
	for _, c := range []struct {
		cfg   seawall.Config
		takes time.Duration
	}{
		{seawall.Config{Rate: 100, Burst: 10, Queue: 50}, 600 * ms},
		{seawall.Config{MaxConcurrent: 60, Queue: 50}, 600 * ms},
		{seawall.Config{Rate: 100, Burst: 10, Queue: 50, SlowCall: 200 * ms}, 10 * ms},
		{seawall.Config{MaxConcurrent: 1, Queue: 50}, 300 * ms},
	} {
		withCommand(t, c.cfg, func(r rig) {
			r.repeat(1, taking(c.takes))
			together(1000, func(i int) {
				time.Sleep(time.Duration(i) * 5 * ms)
				r.repeat(1, map[bool]func(context.Context) error{true: after(c.takes, errDown), false: taking(c.takes)}[i == 2])
			})
			assert.Empty(r.T, r.Status().Breaker.Recent, "%+v", c.takes)
		})
	}
}

type failedRow struct{ row }

func (failedRow) Err() error { return errDown }

func TestRowThatHoldsAnErrorIsAFailure(t *testing.T) {
	inEitherIsolation(t, seawall.Config{}, func(r rig) {
		_, err := seawall.Do(r.Context(), r.Command, valueOf(&failedRow{}, nil))
		require.Equal(r.T, errDown, err)
		assert.EqualValues(r.T, 1, r.Snapshot().Errors)
	})
}
