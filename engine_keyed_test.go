package seawall_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

func withKeyed(t *testing.T, cfg seawall.KeyedConfig, test func(r rig, k *seawall.Keyed, key func(string) rig)) {
	withCommand(t, seawall.Config{}, func(r rig) {
		k, err := r.eng.DefineKeyed("shard/", cfg)
		require.NoError(r.T, err)
		test(r, k, func(key string) rig { return rig{T: r.T, Command: k.Get(key)} })
	})
}

func TestFloodOfNamesIsBoundedAndTripsNoRealCircuit(t *testing.T) {
	withKeyed(t, seawall.KeyedConfig{MaxKeys: 100, Idle: time.Minute, Config: seawall.Config{Sleep: time.Hour}},
		func(r rig, k *seawall.Keyed, key func(string) rig) {
			key("bad").trip()
			for i := range 100_000 {
				key(fmt.Sprint(i)).repeat(1, fail)
				if i%1000 == 0 {
					require.NoError(r.T, key("good").Run(r.Context(), succeed))
					require.NoError(r.T, key(fmt.Sprint("new", i)).Run(r.Context(), succeed))
					require.LessOrEqual(r.T, r.eng.Stats().Commands, 102)
					time.Sleep(10 * time.Second)
				}
			}
			overflow := rig{T: r.T, Command: r.eng.Command("shard/(overflow)")}
			assert.Greater(r.T, overflow.total(stream.Failure), 90_000)
			require.ErrorIs(r.T, overflow.Run(r.Context(), await), seawall.ErrTimeout)

			time.Sleep(2 * time.Minute)
			assert.Equal(r.T, 1, k.Len())
			key("bad").is(breaker.Open)
			time.Sleep(25 * time.Hour)
			assert.Zero(r.T, k.Len())
		})
}

func TestIdleKeysAreEvictedButBusyOnesAreNot(t *testing.T) {
	withKeyed(t, seawall.KeyedConfig{Config: seawall.Config{Timeout: time.Hour}}, func(r rig, k *seawall.Keyed, key func(string) rig) {
		key("idle").repeat(1, succeed)
		release := key("busy").hold()
		time.Sleep(10*time.Minute - 1)
		assert.Equal(r.T, 2, k.Len())
		time.Sleep(3 * time.Minute)
		assert.Nil(r.T, r.eng.Command("shard/idle"))
		assert.NotNil(r.T, r.eng.Command("shard/busy"))
		require.NoError(r.T, release(nil))
	})
}

func TestRemovedKeyStartsAfresh(t *testing.T) {
	withKeyed(t, seawall.KeyedConfig{}, func(r rig, k *seawall.Keyed, key func(string) rig) {
		for _, remove := range []func() bool{func() bool { return k.Remove("a") }, func() bool { return r.eng.Remove("shard/a") }} {
			key("a").trip()
			require.True(r.T, remove())
			assert.Len(r.T, r.eng.Statuses(), 1)
			key("a").is(breaker.Closed)
			assert.Equal(r.T, 1, k.Len())
		}
	})
}

func TestKeysUseDefinedCommandsAndNeverEvictThem(t *testing.T) {
	withKeyed(t, seawall.KeyedConfig{}, func(r rig, k *seawall.Keyed, _ func(string) rig) {
		special := r.eng.MustDefine("shard/special", seawall.Config{Timeout: time.Minute})
		assert.Same(r.T, special, k.Get("special"))
		time.Sleep(time.Hour)
		assert.Same(r.T, special, r.eng.Command("shard/special"))
	})
}

func TestUnusableKeysGoToTheOverflow(t *testing.T) {
	withKeyed(t, seawall.KeyedConfig{}, func(r rig, k *seawall.Keyed, _ func(string) rig) {
		for _, key := range []string{"(overflow)", "a\n", "\xff", strings.Repeat("x", 1<<20)} {
			assert.Equal(r.T, "shard/(overflow)", k.Get(key).Name())
			assert.Equal(r.T, breaker.Disabled, k.Get(key).State())
		}
		assert.Zero(r.T, k.Len())
	})
}

func TestRemovalThroughTheEngineFreesAPlace(t *testing.T) {
	withKeyed(t, seawall.KeyedConfig{MaxKeys: 1, Idle: seawall.Off}, func(r rig, k *seawall.Keyed, _ func(string) rig) {
		r.eng.Remove(k.Get("a").Name())
		assert.Equal(r.T, "shard/b", k.Get("b").Name())
	})
}

func TestReloadMustSuitKeysThatDoNotExistYet(t *testing.T) {
	withKeyed(t, seawall.KeyedConfig{Config: seawall.Config{Buckets: 1000}}, func(r rig, _ *seawall.Keyed, _ func(string) rig) {
		assert.ErrorContains(r.T, r.eng.Reload(file{defaults: seawall.Config{Window: 100 * ms}}.load), "shard/")
	})
}

func TestForcedClosedKeysAreEvictedWhileHealthy(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		keyed, err := r.eng.DefineKeyed("k/", seawall.KeyedConfig{Config: seawall.Config{Mode: seawall.ForcedClosed}, Idle: time.Minute})
		require.NoError(r.T, err)
		keyed.Get("a")
		time.Sleep(2 * time.Minute)
		assert.Zero(r.T, keyed.Len())
	})
}

func TestGetNeverReturnsACommandThatIsBeingEvicted(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		keyed, err := r.eng.DefineKeyed("k/", seawall.KeyedConfig{Idle: 40 * ms})
		require.NoError(r.T, err)
		for range 200 {
			var got [200]*seawall.Command
			for key := range got {
				keyed.Get(fmt.Sprint(key))
			}
			time.Sleep(50 * ms) // which ends just as the sweep that evicts them runs
			for key := range got {
				got[key] = keyed.Get(fmt.Sprint(key))
			}
			synctest.Wait()
			for _, cmd := range got {
				require.Same(r.T, cmd, r.eng.Command(cmd.Name()))
			}
			time.Sleep(time.Second)
		}
	})
}
