package guards_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallredis"
	"github.com/seawall-go/seawall/e2e/internal/servers"
	"github.com/seawall-go/seawall/stream"
)

func TestRedisGuard(t *testing.T) {
	t.Parallel()
	server := servers.Redis(t)
	admin := openRedis(t, nil, server.Address, 0)
	open := func(t *testing.T, config seawall.Config) (*redis.Client, *seawall.Command) {
		cmd := newCommand(t, config)
		return openRedis(t, cmd, server.Address, 2), cmd
	}
	run(t, "a command may block for longer than the timeout", func(t *testing.T) {
		client, cmd := open(t, seawall.Config{})
		time.AfterFunc(pastTimeout, func() { admin.LPush(t.Context(), "jobs", "a") })
		require.NoError(t, client.BLPop(t.Context(), 0, "jobs").Err())
		require.Equal(t, redis.Nil, client.XRead(t.Context(), &redis.XReadArgs{Streams: []string{"none", "$"}, Block: pastTimeout}).Err())
		assert.Equal(t, []int{2, 2}, []int{total(cmd, stream.Success), total(cmd, stream.Outcomes)})
	})
	run(t, "a caller's deadline ends no command, as before", func(t *testing.T) {
		client, _ := open(t, patient)
		require.NoError(t, client.Ping(t.Context()).Err())
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		require.Equal(t, redis.Nil, client.BLPop(ctx, time.Second, "none").Err())
	})
	run(t, "an open circuit refuses whole pipelines, and no subscription", func(t *testing.T) {
		client, cmd := open(t, patient)
		ctx := t.Context()
		require.NoError(t, client.Watch(ctx, func(*redis.Tx) error { return cmd.Force(seawall.ForcedOpen) }, "watched"))
		assert.EqualValues(t, 1, client.PoolStats().IdleConns, "a refused UNWATCH would cost the connection")
		for _, pipe := range []redis.Pipeliner{client.Pipeline(), client.TxPipeline()} {
			first, last := pipe.Incr(ctx, "refused"), pipe.Get(ctx, "refused")
			_, err := pipe.Exec(ctx)
			for _, err := range []error{err, first.Err(), last.Err()} {
				require.ErrorIs(t, err, seawall.ErrOpen)
			}
		}
		assert.Zero(t, admin.Exists(ctx, "refused").Val())

		sub := client.Subscribe(ctx, "news")
		defer sub.Close()
		_, err := sub.Receive(ctx)
		require.NoError(t, err)
		admin.Publish(ctx, "news", "hello")
		assert.Equal(t, "hello", (<-sub.Channel()).Payload)
	})
	run(t, "a wait for the pool is ours", func(t *testing.T) {
		cmd := newCommand(t, seawall.Config{})
		client := redis.NewClient(&redis.Options{Addr: servers.Redis(t, "--enable-debug-command", "local").Address, PoolSize: 2, PoolTimeout: patience})
		defer client.Close()
		seawallredis.Guard(cmd, client)
		burst(t, cmd, func() error { return client.Do(t.Context(), "debug", "sleep", 0.01).Err() })
	})
	run(t, "an outage behind a miss in a pipeline counts", func(t *testing.T) {
		cmd := newCommand(t, patient)
		pipe := openRedis(t, cmd, servers.Redis(t, "--maxmemory", "1").Address, 0).Pipeline()
		pipe.Get(t.Context(), "none")
		pipe.Set(t.Context(), "a", 1, 0)
		_, err := pipe.Exec(t.Context())
		require.Equal(t, redis.Nil, err)
		assert.Equal(t, "Redis OOM", cmd.Snapshot().Causes[0].Text)
	})
}

func TestRedisGuardOnClustersAndRings(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(address string) redis.UniversalClient{
		"cluster": func(address string) redis.UniversalClient {
			return redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{address}})
		},
		"ring": func(address string) redis.UniversalClient {
			return redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"one": address}})
		},
	} {
		run(t, name, func(t *testing.T) {
			// The bus's default port is 10,000 above the server's, which may not exist.
			server := servers.Redis(t, "--cluster-enabled", "yes", "--cluster-port", servers.FreePort(t), "--cluster-announce-ip", "127.0.0.1")
			ctx, admin := t.Context(), openRedis(t, nil, server.Address, 0)
			require.NoError(t, admin.ClusterAddSlotsRange(ctx, 0, 16383).Err())
			require.Eventually(t, func() bool { return strings.Contains(admin.ClusterInfo(ctx).Val(), "cluster_state:ok") }, patience, poll)

			cmd, client := newCommand(t, seawall.Config{}), connect(server.Address)
			defer client.Close()
			seawallredis.Guard(cmd, client)
			require.NoError(t, client.Set(ctx, "a", 1, 0).Err())
			require.NoError(t, client.Watch(ctx, func(tx *redis.Tx) error { return tx.Get(ctx, "a").Err() }, "a"))
			assert.Equal(t, 4, total(cmd, stream.Outcomes), "SET, WATCH, GET and UNWATCH")

			server.Freeze()
			defer server.Thaw()
			require.ErrorIs(t, client.Get(ctx, "a").Err(), seawall.ErrTimeout)
			assert.Zero(t, total(cmd, stream.Overrun))
		})
	}
}
