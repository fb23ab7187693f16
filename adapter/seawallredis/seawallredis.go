// Package seawallredis guards a go-redis client.
//
//	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379"})
//	seawallredis.Guard(cmd, client)
//
// Each command, pipeline or transaction is one call of the command, and Seawall never retries or hedges it. Only an
// outage counts against the server. The timeout does not cover the time for which a command asks to block, or the
// wait for a connection while the server answers others. Subscriptions are never refused or cut.
package seawallredis

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/seawall-go/seawall"
)

// Guard has cmd guard client. Call it before the client is used. Hooks that were added earlier see refusals too.
//
// It turns on the client's ContextTimeoutEnabled, since go-redis has no other way to end a command. If that was
// off, callers' own deadlines still do not end a command that has been sent.
func Guard(cmd *seawall.Command, client redis.UniversalClient) {
	h := &hook{cmd: cmd, poolSize: math.MaxInt, heedsCaller: true}
	switch c := client.(type) {
	case interface{ Options() *redis.Options }:
		h.enableTimeouts(&c.Options().ContextTimeoutEnabled)
		h.poolSize = c.Options().PoolSize
	case *redis.ClusterClient:
		h.enableTimeouts(&c.Options().ContextTimeoutEnabled)
		ended, cancel := context.WithCancel(context.Background())
		cancel() // so that a client with no nodes yet does not ask for them
		_ = c.ForEachShard(ended, func(_ context.Context, node *redis.Client) error {
			h.guardNode(node)
			return nil
		})
		c.OnNewNode(h.guardNode)
		h.poolSize = c.Options().PoolSize
	case *redis.Ring:
		h.enableTimeouts(&c.Options().ContextTimeoutEnabled)
		for _, node := range c.GetShardClients() {
			h.guardNode(node)
			h.poolSize = node.Options().PoolSize
		}
		c.OnNewNode(h.guardNode)
	}
	client.AddHook(h)
}

// A hook is the guard of one client.
type hook struct {
	cmd         *seawall.Command
	heedsCaller bool // the client's own ContextTimeoutEnabled
	poolSize    int  // of one node
	inFlight    atomic.Int64
}

func (h *hook) enableTimeouts(option *bool) { h.heedsCaller, *option = *option, true }

// guardNode guards what is sent straight to one node of a cluster or ring, as Watch and ForEachShard do.
func (h *hook) guardNode(node *redis.Client) {
	node.Options().ContextTimeoutEnabled = true
	node.AddHook(nodeHook{h})
}

func (*hook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		name := cmd.Name()
		if ctx.Value(callKey{h}) != nil || isHandshake(name) {
			return next(ctx, cmd)
		}
		c, err := h.begin(ctx, name, blockTime(name, cmd.Args()))
		if err == nil {
			defer c.close()
			err = c.End(c.ctx, next(c, cmd))
		}
		if err != nil {
			cmd.SetErr(err) // for the hooks further out
		}
		return err
	}
}

func (h *hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if ctx.Value(callKey{h}) != nil || allHandshake(cmds) {
			return next(ctx, cmds)
		}
		c, err := h.begin(ctx, pipelineName(cmds), pipelineBlockTime(cmds))
		if err != nil {
			for _, cmd := range cmds {
				cmd.SetErr(err)
			}
			return err
		}
		defer c.close()
		return c.endPipeline(cmds, next(c, cmds))
	}
}

// A nodeHook leaves alone the commands with which a cluster or ring watches its nodes.
type nodeHook struct{ *hook }

func (h nodeHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	guarded := h.hook.ProcessHook(next)
	return func(ctx context.Context, cmd redis.Cmder) error {
		if name := cmd.Name(); name == "ping" || name == "cluster" || name == "command" {
			return next(ctx, cmd)
		}
		return guarded(ctx, cmd)
	}
}
