package seawall_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/replica"
	"github.com/seawall-go/seawall/stream"
)

func TestInjectedErrorsNeverReachTheDependency(t *testing.T) {
	for _, cfg := range []seawall.Config{{}, bare, {Classify: seawall.OnlyOutages}} {
		cfg.InjectErrors, cfg.Mode = 30, seawall.Disabled
		inEitherIsolation(t, cfg, func(r rig) {
			ran, fellBack := 0, 0
			for range 2000 {
				v, err := seawall.Do(r.Context(), r.Command, func(context.Context) (int, error) { ran++; return 0, nil }, seawall.FallbackValue(1))
				require.NoError(r.T, err)
				fellBack += v
			}
			assert.InDelta(r.T, 600, fellBack, 130)
			r.counted(map[stream.Kind]int{
				stream.Success: ran, stream.Failure: 2000 - ran, stream.Injected: fellBack, stream.FallbackSuccess: fellBack,
			})
			assert.Equal(r.T, "injected error", r.Snapshot().Causes[0].Text)
		})
	}
}

func TestADrillOpensTheCircuitButSparesWorkThatMustGoOn(t *testing.T) {
	withCommand(t, seawall.Config{InjectErrors: 100}, func(r rig) {
		require.NoError(r.T, r.Continue(r.Context()).End(nil))
		for range 19 {
			_, err := r.Begin(r.Context())
			require.ErrorIs(r.T, err, seawall.ErrInjected)
		}
		r.is(breaker.Open)
		assert.Zero(r.T, r.Snapshot().Load)
	})
}

func TestAnInjectedDelayCountsTowardTheTimeout(t *testing.T) {
	for delay, want := range map[time.Duration]error{300 * ms: nil, time.Hour: seawall.ErrTimeout} {
		inEitherIsolation(t, seawall.Config{InjectDelay: delay}, func(r rig) {
			start, ran := time.Now(), false
			require.ErrorIs(r.T, r.Run(r.Context(), func(context.Context) error { ran = true; return nil }), want)
			assert.Equal(r.T, []any{min(delay, time.Second), want == nil, 1}, []any{time.Since(start), ran, r.total(stream.Injected)})
		})
	}
}

func TestADrillFurtherInIsADrillHereToo(t *testing.T) {
	withCommand(t, seawall.Config{Classify: seawall.OnlyOutages}, func(r rig) {
		inner := r.Engine().MustDefine("inner", seawall.Config{InjectErrors: 100})
		require.ErrorIs(r.T, r.Run(r.Context(), func(ctx context.Context) error { return inner.Run(ctx, succeed) }), seawall.ErrInjected)
		assert.Equal(r.T, []int{1, 1}, []int{r.total(stream.Failure), r.total(stream.Injected)})
	})
}

func TestAReplicasDrillIsMarkedAsOne(t *testing.T) {
	for _, drill := range []seawall.Config{{InjectErrors: 100}, {InjectDelay: 300 * ms}} {
		withCommand(t, seawall.Config{}, func(r rig) {
			set, err := replica.New(r.Command, "a")
			require.NoError(r.T, err)
			defer set.Close()
			name := r.Name() + "@a"
			require.NoError(r.T, r.Engine().SetOverride(seawall.Override{Command: name, Config: drill, Expires: time.Now().Add(time.Hour)}))

			_, _ = replica.Do(r.Context(), set, func(context.Context, string) (int, error) { return 0, nil })
			one := r.Engine().Command(name).Snapshot()
			assert.EqualValues(r.T, 1, one.Total.Of(stream.Injected))
			assert.Zero(r.T, one.UsualTail, "nothing is learned from a drill")
		})
	}
}
