package collapse_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/collapse"
	"github.com/seawall-go/seawall/stream"
)

var errDown = errors.New("down")

// A rig is a collapser whose dependency keeps each batch, and by default answers a key with itself doubled.
type rig struct {
	*collapse.Collapser[string, string]
	cmd     *seawall.Command
	fetch   collapse.Func[string, string]
	log     bytes.Buffer
	mu      sync.Mutex
	batches [][]string
}

func double(_ context.Context, keys []string) (map[string]string, error) {
	values := map[string]string{}
	for _, key := range keys {
		values[key] = key + key
	}
	return values, nil
}

func newRig(t *testing.T, cfg seawall.Config, options *collapse.Options[string, string]) *rig {
	r := &rig{fetch: double}
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.NewTextHandler(&r.log, nil))})
	t.Cleanup(eng.Close)
	r.cmd = eng.MustDefine("prices", cfg)
	r.Collapser = collapse.New(r.cmd, func(ctx context.Context, keys []string) (map[string]string, error) {
		r.mu.Lock()
		r.batches = append(r.batches, slices.Clone(keys))
		r.mu.Unlock()
		return r.fetch(ctx, keys)
	}, options)
	t.Cleanup(r.Close)
	return r
}

type answer struct {
	value string
	err   error
}

// ask starts a call, and returns once it has ended or is waiting.
func (r *rig) ask(ctx context.Context, key string) <-chan answer {
	answered := make(chan answer, 1)
	go func() {
		value, err := r.Get(ctx, key)
		answered <- answer{value, err}
	}()
	synctest.Wait()
	return answered
}

func (r *rig) total(kind stream.Kind) int {
	totals := r.cmd.Snapshot().Total
	return int(totals.Of(kind))
}

func TestEachCallerGetsItsOwnKeysAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx, began := newRig(t, seawall.Config{}, nil), t.Context(), time.Now()
		r.fetch = func(context.Context, []string) (map[string]string, error) {
			return map[string]string{"a": "A"}, collapse.KeyErrors[string]{"c": errDown}
		}
		a1, a2, b, c := r.ask(ctx, "a"), r.ask(ctx, "a"), r.ask(ctx, "b"), r.ask(ctx, "c")

		assert.Equal(t, answer{value: "A"}, <-a1)
		assert.Equal(t, answer{value: "A"}, <-a2)
		assert.ErrorIs(t, (<-b).err, collapse.ErrMissing)
		assert.Equal(t, answer{err: errDown}, <-c)
		assert.Equal(t, 10*time.Millisecond, time.Since(began))
		assert.Equal(t, [][]string{{"a", "b", "c"}}, r.batches)
		assert.Equal(t, []int{1, 1, 0}, []int{r.total(stream.Batch), r.total(stream.Success), r.total(stream.Failure)})
		assert.InEpsilon(t, 4, r.cmd.Snapshot().BatchSizes.Percentile(50), 0.02)
	})
}

func TestAFullBatchGoesAtOnceAndSettingsAreLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx, began := newRig(t, seawall.Config{BatchSize: 2, BatchDelay: time.Hour}, nil), t.Context(), time.Now()
		r.ask(ctx, "a")
		r.ask(ctx, "a")
		assert.Equal(t, "bb", (<-r.ask(ctx, "b")).value)
		assert.Zero(t, time.Since(began))

		require.NoError(t, r.cmd.Configure(seawall.Config{BatchDelay: time.Second}))
		r.ask(ctx, "c")
		r.ask(ctx, "d")
		<-r.ask(ctx, "e")
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, [][]string{{"a", "b"}, {"c", "d", "e"}}, r.batches)
	})
}

func TestHoweverABatchFailsEveryWaiterIsReleased(t *testing.T) {
	for name, c := range map[string]struct {
		fail func(context.Context) error
		want string
	}{
		"error":   {func(context.Context) error { return errDown }, "down"},
		"timeout": {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, "timed out after 1s"},
		"panic":   {func(context.Context) error { panic("boom") }, "seawall: prices: the batch panicked: boom"},
		"Goexit":  {func(context.Context) error { runtime.Goexit(); return nil }, "Goexit"},
	} {
		for _, isolation := range []seawall.Isolation{seawall.Inline, seawall.Goroutine} {
			t.Run(name+" "+isolation.String(), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := newRig(t, seawall.Config{Isolation: isolation}, nil)
					r.fetch = func(ctx context.Context, _ []string) (map[string]string, error) { return nil, c.fail(ctx) }
					a, b := r.ask(t.Context(), "a"), r.ask(seawall.WithRequestScope(t.Context()), "b")
					assert.ErrorContains(t, (<-a).err, c.want)
					assert.ErrorContains(t, (<-b).err, c.want)
					assert.EqualValues(t, 1, r.cmd.Snapshot().Errors)
					if name == "panic" {
						assert.Contains(t, r.log.String(), "collapse_test.go")
					}
				})
			})
		}
	}
}

func TestSizeTimerAndCloseRace(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			size := 1 + random.IntN(6)
			r := newRig(t, seawall.Config{BatchSize: size, BatchDelay: time.Millisecond}, nil)
			served := make(chan string, 40)
			var callers sync.WaitGroup
			for i := range cap(served) {
				key, delay := string(rune('A'+i)), time.Duration(random.IntN(4))*time.Millisecond
				callers.Go(func() {
					time.Sleep(delay)
					if value, err := r.Get(t.Context(), key); !errors.Is(err, collapse.ErrClosed) {
						assert.Equal(t, answer{value: key + key}, answer{value, err})
						served <- key
					}
				})
			}
			time.Sleep(time.Duration(1+random.IntN(3)) * time.Millisecond)
			r.Close()
			sent := slices.Concat(r.batches...)
			callers.Wait()

			require.Len(t, sent, len(served), "seed %d", seed)
			for range sent {
				assert.Contains(t, sent, <-served)
			}
			for _, batch := range r.batches {
				assert.LessOrEqual(t, len(batch), size)
			}
		})
	}
}

func TestWorkLastsAsLongAsAnyoneWaits(t *testing.T) {
	for name, within := range map[string]func(context.Context) context.Context{
		"no scope": func(ctx context.Context) context.Context { return ctx }, "one scope": seawall.WithRequestScope,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, request := newRig(t, seawall.Config{}, nil), within(t.Context())
				r.fetch = func(ctx context.Context, keys []string) (map[string]string, error) {
					select {
					case <-ctx.Done():
						return nil, ctx.Err()
					case <-time.After(500 * time.Millisecond):
						return double(ctx, keys)
					}
				}
				first, cancel := context.WithCancel(request)
				a, b := r.ask(first, "k"), r.ask(request, "k")
				time.Sleep(20 * time.Millisecond)
				cancel()
				left := time.Now()
				assert.Equal(t, context.Canceled, (<-a).err)
				assert.Zero(t, time.Since(left))
				assert.Equal(t, answer{value: "kk"}, <-b)

				both, cancel := context.WithCancel(request)
				r.ask(both, "x")
				r.ask(both, "y")
				time.Sleep(20 * time.Millisecond)
				cancel()
				synctest.Wait()
				assert.Equal(t, 1, r.total(stream.Canceled))

				hurried, cancel := context.WithTimeout(request, 300*time.Millisecond)
				defer cancel()
				assert.Equal(t, context.DeadlineExceeded, (<-r.ask(hurried, "z")).err)
				synctest.Wait()
				assert.Equal(t, 2, r.total(stream.Canceled), "it has always taken longer than that")

				r.fetch = func(ctx context.Context, _ []string) (map[string]string, error) { <-ctx.Done(); return nil, ctx.Err() }
				require.NoError(t, r.cmd.Configure(seawall.Config{Timeout: time.Minute}))
				patient, cancel := context.WithTimeout(request, 2*time.Second)
				defer cancel()
				assert.Equal(t, context.DeadlineExceeded, (<-r.ask(patient, "w")).err)
				synctest.Wait()
				assert.Equal(t, 1, r.total(stream.Timeout), "a dependency that outlasts patient callers is unwell")
			})
		})
	}
}

func TestAKeyThatNobodyWaitsForIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, seawall.Config{BatchSize: 3}, nil)
		abandon := func(key string) {
			ctx, cancel := context.WithCancel(t.Context())
			answered := r.ask(ctx, key)
			cancel()
			assert.Equal(t, context.Canceled, (<-answered).err)
		}
		abandon("alone")
		time.Sleep(time.Second)
		assert.Empty(t, r.batches)

		r.ask(t.Context(), "a")
		abandon("b")
		abandon("c")
		r.ask(t.Context(), "c")
		<-r.ask(t.Context(), "d")
		assert.Equal(t, [][]string{{"a", "c", "d"}}, r.batches)
	})
}

func TestOnlyFetchedValuesAreCachedAndOnlyInTheirScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, seawall.Config{}, &collapse.Options[string, string]{
			Fallback: func(_ context.Context, keys []string, cause error) (map[string]string, error) {
				return map[string]string{keys[0]: cause.Error()}, nil
			},
		})
		request := seawall.WithRequestScope(t.Context())
		get := func(ctx context.Context, wantBatches int) answer {
			got := <-r.ask(ctx, "a")
			require.Len(t, r.batches, wantBatches)
			return got
		}
		r.fetch = func(context.Context, []string) (map[string]string, error) { return nil, errDown }
		assert.Equal(t, answer{value: "down"}, get(request, 1))
		r.fetch = func(context.Context, []string) (map[string]string, error) { return nil, nil }
		assert.ErrorIs(t, get(request, 2).err, collapse.ErrMissing)
		r.fetch = double
		get(request, 3)
		assert.Equal(t, answer{value: "aa"}, get(request, 3))
		assert.Equal(t, 1, r.total(stream.CacheHit))

		get(seawall.WithRequestScope(t.Context()), 4)
		get(t.Context(), 5)
		r.Invalidate(request, "a")
		get(request, 6)
		require.NoError(t, r.cmd.Configure(seawall.Config{Cache: seawall.Off}))
		get(request, 7)
	})
}

func TestABatchSeesNoCallersValuesAndARetryGetsTheSameKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type tenant struct{}
		r := newRig(t, seawall.Config{Attempts: 2}, nil)
		r.fetch = func(ctx context.Context, keys []string) (map[string]string, error) {
			assert.Nil(t, ctx.Value(tenant{}))
			clear(keys)
			return nil, errDown
		}
		<-r.ask(context.WithValue(t.Context(), tenant{}, "acme"), "a")
		assert.Equal(t, [][]string{{"a"}, {"a"}}, r.batches)
	})
}
