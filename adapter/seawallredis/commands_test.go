package seawallredis

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
)

func TestBlockTimeIsWhatTheClientAskedFor(t *testing.T) {
	client, ctx := redis.NewClient(new(redis.Options)), t.Context()
	defer client.Close()
	pipe := client.Pipeline() // which only queues
	group := &redis.XReadGroupArgs{Group: "block", Consumer: "streams", Streams: []string{"block", ">"}, Block: 3 * time.Second}
	for cmd, want := range map[redis.Cmder]time.Duration{
		pipe.Get(ctx, "block"):                                    0,
		pipe.BLPop(ctx, 2*time.Second, "a", "b"):                  2 * time.Second,
		pipe.BLMove(ctx, "a", "b", "left", "right", 0):            forever,
		pipe.BZMPop(ctx, 5*time.Second, "min", 1, "a"):            5 * time.Second,
		pipe.Do(ctx, "BRPOP", "a", "0.5"):                         500 * time.Millisecond,
		pipe.Do(ctx, "wait", 1, 200):                              200 * time.Millisecond,
		pipe.Do(ctx, "blmpop"):                                    0,
		pipe.XReadGroup(ctx, group):                               3 * time.Second,
		pipe.XReadStreams(ctx, "block", "0"):                      0,
		pipe.XRead(ctx, &redis.XReadArgs{Streams: []string{"a"}}): forever,
	} {
		assert.Equal(t, want, blockTime(cmd.Name(), cmd.Args()), cmd)
	}
}
