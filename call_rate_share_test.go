package seawall

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShareOfTheFleetsRateScalesTheBurstAndOutlastsAChangeOfSettings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := New(nil)
		defer eng.Close()
		cmd := eng.MustDefine("c", Config{FleetRate: 100})
		cmd.setRateShare(0.125)
		require.NoError(t, cmd.Configure(Config{FleetRate: 100, Rate: 500, Burst: 100}))
		assert.InDelta(t, 0.125, cmd.rateShare(), 0)

		run := func() error { return cmd.Run(t.Context(), func(context.Context) error { return nil }) }
		for range 13 {
			require.NoError(t, run())
		}
		require.EqualError(t, run(), "seawall: c: over this instance's share, 12.5, of the fleet's 100 calls a second")
		assert.EqualValues(t, 14, cmd.rateDemand())
	})
}
