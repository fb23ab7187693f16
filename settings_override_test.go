package seawall_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
)

func forcedFor(name string, mode seawall.Mode, d time.Duration) seawall.Override {
	return seawall.Override{Command: name, Config: seawall.Config{Mode: mode}, Note: "failover", Expires: time.Now().Add(d)}
}

func TestAnOverrideExpiresByItselfAndIsLogged(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		require.NoError(t, r.eng.SetOverride(forcedFor(r.Name(), seawall.ForcedOpen, time.Minute)))
		require.Len(t, r.Status().Overrides, 1)
		assert.Equal(t, time.Now(), r.Status().Overrides[0].Set)
		assert.Contains(t, r.Status().Breaker.Reason.String(), "failover")
		assert.Regexp(t, `override set.*forced_open.*note=failover expires=`, r.log.String())

		time.Sleep(time.Minute - time.Nanosecond)
		require.ErrorIs(t, r.Run(r.T.Context(), succeed), seawall.ErrOpen)
		time.Sleep(time.Nanosecond)
		synctest.Wait()
		require.NoError(t, r.Run(r.T.Context(), succeed))
		assert.Empty(t, r.eng.Overrides())
		assert.Equal(t, 1, strings.Count(r.log.String(), "override expired"))
	})
}

func TestAReplacedOverrideLosesItsExpiry(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		for _, replace := range []func() error{
			func() error { return r.Force(seawall.ForcedOpen) },
			func() error { return r.eng.SetOverride(forcedFor(r.Name(), seawall.ForcedOpen, 2*time.Hour)) },
		} {
			require.NoError(t, r.eng.SetOverride(forcedFor(r.Name(), seawall.ForcedOpen, time.Minute)))
			require.NoError(t, replace())
			time.Sleep(time.Hour)
			require.ErrorIs(t, r.Run(r.T.Context(), succeed), seawall.ErrOpen)
		}
		require.NoError(t, r.Force(0))
		assert.Empty(t, r.eng.Overrides())
		assert.Contains(t, r.log.String(), "override lifted")
	})
}

func TestTheFleetsOverrideOutlastsALocalOne(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		shared := forcedFor(r.Name(), seawall.ForcedOpen, time.Hour)
		shared.Fleet, shared.Set, shared.Config.Timeout = true, time.Now(), 3*time.Second
		require.NoError(t, r.eng.SetOverride(shared))
		require.NoError(t, r.eng.SetOverride(forcedFor(r.Name(), seawall.ForcedClosed, time.Minute)))
		require.NoError(t, r.eng.SetOverride(shared), "as after a reconnection")
		assert.Equal(t, seawall.ForcedClosed, r.Settings().Mode)
		assert.Equal(t, 3*time.Second, r.Settings().Timeout)

		time.Sleep(2 * time.Minute)
		require.NoError(t, r.eng.Override(r.Name(), seawall.Config{}))
		assert.Equal(t, []seawall.Override{shared}, r.eng.Overrides())
		assert.Equal(t, seawall.ForcedOpen, r.Settings().Mode)

		time.Sleep(time.Hour)
		assert.Equal(t, seawall.Auto, r.Settings().Mode)
	})
}

func TestAnOverrideWaitsForItsCommandUntilItExpires(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		for _, name := range []string{"soon", "late"} {
			require.NoError(t, r.eng.SetOverride(forcedFor(name, seawall.ForcedOpen, time.Minute)))
		}
		assert.Equal(t, "late", r.eng.Overrides()[0].Command)
		assert.Equal(t, seawall.ForcedOpen, r.eng.MustDefine("soon", seawall.Config{}).Settings().Mode)
		time.Sleep(time.Hour)
		assert.Equal(t, seawall.Auto, r.eng.MustDefine("late", seawall.Config{}).Settings().Mode)
	})
}

func TestABadOverrideLeavesTheLastOneAndItsExpiry(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		good := forcedFor(r.Name(), seawall.ForcedOpen, time.Minute)
		require.NoError(t, r.eng.SetOverride(good))
		for _, spoil := range []func(*seawall.Override){
			func(o *seawall.Override) { o.Config.ErrorPercent = 101 },
			func(o *seawall.Override) { o.Note = "two\nlines" },
			func(o *seawall.Override) { o.Note = strings.Repeat("x", 501) },
			func(o *seawall.Override) { o.Command = "" },
		} {
			bad := forcedFor(r.Name(), seawall.Disabled, time.Hour)
			spoil(&bad)
			require.Error(t, r.eng.SetOverride(bad))
		}
		assert.Equal(t, seawall.ForcedOpen, r.Settings().Mode)
		time.Sleep(2 * time.Minute)
		assert.Equal(t, seawall.Auto, r.Settings().Mode)
	})
}

func (r rig) add(o seawall.Override) {
	require.NoError(r.T, r.eng.UpdateOverrides(r.Name(), false, func(all seawall.Overrides) seawall.Overrides { return all.With(o) }))
}

func TestEachSettingKeepsItsOwnExpiryAndNote(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		r.add(forcedFor(r.Name(), seawall.ForcedOpen, time.Minute))
		r.add(seawall.Override{Config: seawall.Config{Timeout: 2 * time.Second, Attempts: 2}, Note: "slow disk"})
		r.add(seawall.Override{Config: seawall.Config{Attempts: 3}, Expires: time.Now().Add(time.Hour)})
		assert.Equal(t, 3, strings.Count(r.log.String(), "override set"))

		time.Sleep(2 * time.Minute)
		s := r.Settings()
		assert.Equal(t, []any{seawall.Auto, 2 * time.Second, 3}, []any{s.Mode, s.Timeout, s.Attempts})
		require.NoError(t, r.Force(seawall.Disabled))
		require.NoError(t, r.Force(0))

		time.Sleep(time.Hour)
		left := r.eng.Overrides()
		require.Len(t, left, 1)
		assert.Equal(t, []any{seawall.Config{Timeout: 2 * time.Second}, "slow disk"}, []any{left[0].Config, left[0].Note})
		assert.Regexp(t, `(?s)expired" command=c mode=forced_open note=failover.*lifted" command=c mode=disabled\n.*expired" command=c attempts=3`, r.log.String())
	})
}

func TestAnOverrideExpiresEvenIfAnotherDependsOnIt(t *testing.T) {
	withCommand(t, seawall.Config{Window: 10 * time.Millisecond, Buckets: 1}, func(r rig) {
		r.add(seawall.Override{Config: seawall.Config{Window: time.Minute, Mode: seawall.ForcedOpen}, Expires: time.Now().Add(time.Second)})
		r.add(seawall.Override{Config: seawall.Config{Buckets: 60}})
		r.add(seawall.Override{Config: seawall.Config{Attempts: 2}})
		time.Sleep(2 * time.Second)
		s := r.Settings()
		assert.Equal(t, []any{seawall.Auto, 1, 2}, []any{s.Mode, s.Buckets, s.Attempts})
		assert.Contains(t, r.log.String(), `override lifted" command=c buckets=60`)
	})
}

func TestADrillMustHaveAnExpiry(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		for _, drill := range []seawall.Config{{InjectErrors: 30}, {InjectDelay: time.Second}} {
			require.ErrorContains(t, r.eng.Override(r.Name(), drill), "must have an expiry")
			r.add(seawall.Override{Config: drill, Expires: time.Now().Add(time.Minute)})
		}
		require.NoError(t, r.Force(seawall.ForcedClosed))
		time.Sleep(2 * time.Minute)
		assert.Len(t, r.eng.Overrides(), 1)
		require.NoError(t, r.eng.Override(r.Name(), seawall.Config{InjectErrors: seawall.Off}), "that ends a drill from a file")
	})
}

func TestAClosingEngineSaysWhichOverridesEndWithIt(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		require.NoError(t, r.Force(seawall.ForcedOpen))
		r.eng.Close()
		assert.Regexp(t, `WARN.*override ends with this process.*mode=forced_open`, r.log.String())
	})
}
