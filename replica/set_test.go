package replica_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/replica"
)

func names(eng *seawall.Engine) (all []string) {
	for _, cmd := range eng.Commands() {
		all = append(all, cmd.Name())
	}
	return all
}

func TestUpdateKeepsTheReplicasThatStay(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{}, func(t *testing.T, c *cluster) {
		kept := c.command("1")
		require.NoError(t, c.Update("1", "2", "2"))
		assert.Equal(t, []string{"1", "2"}, c.Addresses())
		assert.Equal(t, []string{"orders", "orders@1", "orders@2"}, names(c.eng))
		assert.Same(t, kept, c.command("1"))
		assert.Equal(t, "orders", kept.Settings().ReplicaOf)
		assert.Zero(t, c.run(100, time.Second).visits["0"])

		require.NoError(t, c.Update())
		assert.ErrorIs(t, c.call(), replica.ErrEmpty)
	})
}

func TestABadListChangesNothing(t *testing.T) {
	simulate(t, 1, 1, seawall.Config{}, func(t *testing.T, c *cluster) {
		for want, list := range map[string][]string{
			"empty": {"1", ""}, "256": {"1", strings.Repeat("x", 300)}, "the limit is 1000": addresses(limit.Replicas + 1),
		} {
			require.ErrorContains(t, c.Update(list...), want)
			assert.Equal(t, []string{"0"}, c.Addresses())
			assert.Equal(t, []string{"orders", "orders@0"}, names(c.eng))
		}
	})
}

func TestNoCallIsLostWhileTheListChanges(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
		go func() {
			all := addresses(100)
			for i := range 90 {
				time.Sleep(10 * time.Millisecond)
				assert.NoError(t, c.Update(all[i:i+1+i%3]...))
			}
		}()
		assert.Zero(t, c.run(1000, time.Second).lost)
	})
}

func TestCloseRemovesTheReplicasButLateCallsStillWork(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.Close()
		assert.Equal(t, []string{"orders"}, names(c.eng))
		assert.NoError(t, c.call())
		assert.ErrorContains(t, c.Update("2"), "closed")
	})
}

func TestACallTakesOneSlotOfASharedBulkhead(t *testing.T) {
	eng := seawall.New(&seawall.Options{
		Defaults: seawall.Config{Bulkhead: "all"}, Bulkheads: map[string]seawall.BulkheadConfig{"all": {MaxConcurrent: 1}},
	})
	defer eng.Close()
	set, err := replica.New(eng.MustDefine("orders", seawall.Config{Timeout: time.Hour}), "a", "b")
	require.NoError(t, err)
	defer set.Close()
	_, err = replica.Do(t.Context(), set, func(context.Context, string) (int, error) { return 0, nil })
	assert.NoError(t, err)
}
