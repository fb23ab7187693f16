package lastgood_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/lastgood"
	"github.com/seawall-go/seawall/stream"
)

var errDown = errors.New("down")

type (
	fetch  = func(context.Context) (int, error)
	answer = lastgood.Answer[int]
)

func gives(v int, err error) fetch { return func(context.Context) (int, error) { return v, err } }

type rig struct {
	*testing.T
	cmd   *seawall.Command
	cache *lastgood.Cache[string, int]
	do    func(context.Context, string, fetch) (answer, error)
}

// bothWays runs test with Do, and with DoGuarded round a call of the command.
func bothWays(t *testing.T, options *lastgood.Options, test func(rig)) {
	for _, guarded := range []bool{false, true} {
		t.Run(fmt.Sprint("guarded=", guarded), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				eng := seawall.New(nil)
				defer eng.Close()
				r := rig{T: t, cmd: eng.MustDefine("prices", seawall.Config{})}
				r.cache = lastgood.New[string, int](r.cmd, options)
				if r.do = r.cache.Do; guarded {
					r.do = func(ctx context.Context, key string, fn fetch) (answer, error) {
						return r.cache.DoGuarded(ctx, key, func(ctx context.Context) (int, error) { return seawall.Do(ctx, r.cmd, fn) })
					}
				}
				test(r)
			})
		})
	}
}

func (r rig) keep(key string, v int) {
	got, err := r.do(r.Context(), key, gives(v, nil))
	require.NoError(r.T, err)
	require.Equal(r.T, answer{Value: v}, got)
}

// stale returns what a failing call gets, or 0 if that is its error.
func (r rig) stale(ctx context.Context, key string) int {
	got, err := r.do(ctx, key, gives(0, errDown))
	if !got.Stale {
		require.Equal(r.T, errDown, err)
	}
	return got.Value
}

func TestStaleAnswerSaysSoAndIsCounted(t *testing.T) {
	bothWays(t, nil, func(r rig) {
		r.keep("a", 1)
		r.keep("a", 2)
		time.Sleep(time.Minute)
		got, err := r.do(r.Context(), "a", gives(0, errDown))
		require.NoError(r.T, err)
		assert.Equal(r.T, answer{Value: 2, Stale: true, Age: time.Minute, Cause: errDown}, got)

		require.NoError(r.T, r.cmd.Force(seawall.ForcedOpen))
		got, err = r.do(r.Context(), "a", gives(3, nil))
		require.NoError(r.T, err)
		assert.Equal(r.T, 2, got.Value)
		require.ErrorIs(r.T, got.Cause, seawall.ErrOpen)
		total := r.cmd.Snapshot().Total
		assert.EqualValues(r.T, 2, total.Of(stream.Stale))
		assert.EqualValues(r.T, 2, total.Of(stream.FallbackSuccess))
	})
}

func TestTenantsNeverShareAnAnswer(t *testing.T) {
	bothWays(t, nil, func(r rig) {
		acme := seawall.WithTenant(r.Context(), "acme")
		_, err := r.do(acme, "a", gives(1, nil))
		require.NoError(r.T, err)
		assert.Equal(r.T, []int{1, 0, 0}, []int{r.stale(acme, "a"), r.stale(seawall.WithTenant(acme, "other"), "a"), r.stale(r.Context(), "a")})
	})
}

func TestAnswersAreBoundedInNumberAndAge(t *testing.T) {
	bothWays(t, &lastgood.Options{MaxEntries: 2, MaxAge: time.Minute}, func(r rig) {
		ctx := r.Context()
		r.keep("a", 1)
		r.keep("b", 2)
		r.keep("c", 3)
		_, _ = r.do(ctx, "missing", gives(0, sql.ErrNoRows))
		time.Sleep(time.Minute)
		assert.Equal(r.T, []int{0, 2, 3}, []int{r.stale(ctx, "a"), r.stale(ctx, "b"), r.stale(ctx, "c")})
		time.Sleep(time.Nanosecond)
		assert.Zero(r.T, r.stale(ctx, "c"), "serving it must not make it younger")
	})
}

func TestWhatIsGoneDoesNotComeBack(t *testing.T) {
	bothWays(t, nil, func(r rig) {
		ctx := r.Context()
		r.keep("deleted", 1)
		r.keep("forgotten", 2)
		go r.do(ctx, "deleted", func(context.Context) (int, error) { //nolint:errcheck // only its effect matters
			time.Sleep(500 * time.Millisecond)
			return 1, nil
		})
		time.Sleep(time.Millisecond)
		_, err := r.do(ctx, "deleted", gives(0, sql.ErrNoRows))
		require.ErrorIs(r.T, err, sql.ErrNoRows)
		r.cache.Forget(ctx, "forgotten")
		time.Sleep(time.Second)
		assert.Equal(r.T, []int{0, 0}, []int{r.stale(ctx, "deleted"), r.stale(ctx, "forgotten")})
	})
}

func TestCallerThatCancelsNeitherGetsNorDropsTheAnswer(t *testing.T) {
	bothWays(t, nil, func(r rig) {
		r.keep("a", 1)
		ctx, cancel := context.WithCancel(r.Context())
		cancel()
		_, err := r.do(ctx, "a", gives(2, nil))
		require.ErrorIs(r.T, err, context.Canceled)
		assert.Equal(r.T, 1, r.stale(r.Context(), "a"))
	})
}

type statusError struct{ StatusCode int }

func (*statusError) Error() string { return "status" }

func TestNotModifiedKeepsTheAnswer(t *testing.T) {
	eng := seawall.New(nil)
	defer eng.Close()
	cache := lastgood.New[int, string](eng.MustDefine("s3", seawall.Config{}), nil)
	for key, do := range []func(context.Context, int, func(context.Context) (string, error)) (lastgood.Answer[string], error){cache.Do, cache.DoGuarded} {
		ask := func(value string, err error) (string, error) {
			answer, err := do(t.Context(), key, func(context.Context) (string, error) { return value, err })
			return answer.Value, err
		}
		_, _ = ask("first", nil)
		_, err := ask("", &statusError{304})
		require.Error(t, err)
		value, _ := ask("", io.ErrUnexpectedEOF)
		assert.Equal(t, "first", value)
	}
}
