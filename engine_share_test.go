package seawall_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/share/sharetest"
)

type sharer struct {
	*seawall.Command
	node          *sharetest.Node
	sent, refused int
}

// withSharers runs a test under each policy, on a fleet of that size which shares its evidence.
func withSharers(t *testing.T, size int, test func(*testing.T, []*sharer)) {
	for _, policy := range []breaker.Policy{seawall.Standard, seawall.Adaptive} {
		t.Run(policy.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network, all := sharetest.New(1, 5*time.Millisecond, 0), []*sharer(nil)
				for range size {
					eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
					s := &sharer{Command: eng.MustDefine("pay", seawall.Config{Policy: policy, ShareEvidence: seawall.On})}
					s.node, all = network.Join(eng.Shared), append(all, s)
					t.Cleanup(eng.Close)
					t.Cleanup(s.node.Leave)
					time.Sleep(7 * time.Millisecond)
				}
				time.Sleep(2 * time.Second)
				test(t, all)
			})
		})
	}
}

// callEach has each instance call twice a second. The calls of the first few fail.
func callEach(all []*sharer, failing int, length time.Duration) (sent, refused int) {
	for _, s := range all {
		s.sent, s.refused = 0, 0
	}
	for end := time.Now().Add(length); time.Now().Before(end); {
		for i, s := range all {
			time.Sleep(500 * time.Millisecond / time.Duration(len(all)))
			err := s.Run(context.Background(), func(context.Context) error {
				if i < failing {
					return errors.New("down")
				}
				return nil
			})
			if errors.Is(err, seawall.ErrOpen) {
				s.refused, refused = s.refused+1, refused+1
			} else {
				s.sent, sent = s.sent+1, sent+1
			}
		}
	}
	return sent, refused
}

func TestAnInstanceThatNeverCallsFollowsTheFleetsOutageAndRecovery(t *testing.T) {
	withSharers(t, 21, func(t *testing.T, all []*sharer) {
		quiet, busy := all[20], all[:20]
		callEach(busy, 0, 2*time.Second)
		callEach(busy, 20, time.Second)
		status := quiet.Status().Breaker
		require.Equal(t, breaker.Open, status.State)
		assert.Regexp(t, `^calls were failing on \d+ of the fleet's 21 instances$`, status.Reason.String())

		sent, _ := callEach(busy, 20, 20*time.Second)
		assert.InDelta(t, 27, sent, 26, "probes, of 800 calls")

		callEach(busy, 0, 20*time.Second)
		assert.Equal(t, breaker.FleetRecovered, quiet.Status().Breaker.Reason.Cause)
		_, refused := callEach(all, 0, 2*time.Second)
		assert.Zero(t, refused)
	})
}

func TestInstancesWhoseCallsWorkRefuseNone(t *testing.T) {
	for _, fleet := range []struct{ size, failing int }{{2, 1}, {9, 1}, {9, 3}, {9, 7}} {
		withSharers(t, fleet.size, func(t *testing.T, all []*sharer) {
			callEach(all, 0, 2*time.Second)
			callEach(all, fleet.failing, 30*time.Second)
			for _, s := range all[fleet.failing:] {
				assert.Zero(t, s.refused, "%+v", fleet)
			}
		})
	}
}

func TestABusyZoneCannotOpenIdleInstances(t *testing.T) {
	withSharers(t, 9, func(t *testing.T, all []*sharer) {
		callEach(all[:3], 3, 30*time.Second)
		for _, s := range all[3:] {
			assert.Zero(t, s.Status().Breaker.Entered[breaker.Open])
		}
	})
}

func TestADrillIsNoEvidenceForTheFleet(t *testing.T) {
	withSharers(t, 4, func(t *testing.T, all []*sharer) {
		for _, s := range all[:3] {
			require.NoError(t, s.Configure(seawall.Config{ShareEvidence: seawall.On, InjectErrors: 100}))
		}
		callEach(all[:3], 0, 10*time.Second)
		assert.Equal(t, breaker.Closed, all[3].State())
	})
}

func TestACircuitThatOpenedOnEvidenceProbesByItselfOnceItIsAlone(t *testing.T) {
	withSharers(t, 6, func(t *testing.T, all []*sharer) {
		callEach(all[1:], 5, 3*time.Second)
		require.Equal(t, breaker.Open, all[0].State())
		all[0].node.Move(sharetest.Offline)
		callEach(all[:1], 0, 15*time.Second)
		assert.Equal(t, breaker.Closed, all[0].State())
	})
}

func TestAnOperationThatFailsEverywhereLeavesTheOthersWorking(t *testing.T) {
	withSharers(t, 6, func(t *testing.T, all []*sharer) {
		var refused int
		for i := range 6000 {
			time.Sleep(5 * time.Millisecond)
			broken := i/len(all)%5 > 0 && i > 600
			ctx := seawall.WithOperation(t.Context(), map[bool]string{false: "search", true: "report"}[broken])
			err := all[i%len(all)].Run(ctx, func(context.Context) error { return map[bool]error{true: errors.New("down")}[broken] })
			if !broken && err != nil {
				refused++
			}
		}
		assert.Zero(t, refused)
	})
}

func TestAMinorityThatKeepsFailingStaysOpenAfterTheFleetRecovers(t *testing.T) {
	withSharers(t, 9, func(t *testing.T, all []*sharer) {
		callEach(all, 9, 5*time.Second)
		callEach(all, 2, 30*time.Second)
		callEach(all, 2, 10*time.Second)
		for i, s := range all {
			assert.Equal(t, i < 2, s.refused > 10, "instance %d refused %d of 20", i, s.refused)
		}
	})
}

func TestASuccessFromBeforeTheOutageOverrulesTheFleetOnlyBriefly(t *testing.T) {
	withSharers(t, 11, func(t *testing.T, all []*sharer) {
		callEach(all, 0, time.Second)
		callEach(all[:10], 10, 3*time.Second)
		assert.Equal(t, breaker.Closed, all[10].State())
		callEach(all[:10], 10, 3*time.Second)
		assert.Equal(t, breaker.Open, all[10].State())
	})
}
