package consumer_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

const (
	messages = 300
	outage   = 6 * time.Second
	patience = time.Minute
)

type handler = func(context.Context, jetstream.Msg) error

// pausing is the manual's loop.
func pausing(ctx context.Context, cmd *seawall.Command, consumer jetstream.Consumer, handle handler) {
	for cmd.Wait(ctx) == nil {
		msg, err := consumer.Next()
		if errors.Is(err, nats.ErrTimeout) {
			continue
		} else if err != nil {
			return
		}
		err = handle(ctx, msg)
		for errors.Is(err, seawall.ErrOpen) && cmd.Wait(ctx) == nil { // another worker took the probe
			err = handle(ctx, msg)
		}
		settle(msg, err)
	}
}

// hurrying returns each message that fails or is refused.
func hurrying(ctx context.Context, _ *seawall.Command, consumer jetstream.Consumer, handle handler) {
	for ctx.Err() == nil {
		if msg, err := consumer.Next(); err == nil {
			settle(msg, handle(ctx, msg))
		}
	}
}

func settle(msg jetstream.Msg, err error) {
	if err == nil {
		_ = msg.Ack()
	} else {
		_ = msg.NakWithDelay(time.Second)
	}
}

func TestConsumerThatWaitsLosesNoMessage(t *testing.T) {
	for _, policy := range []seawall.Policy{seawall.Standard, seawall.Adaptive} {
		t.Run(policy.String(), func(t *testing.T) {
			t.Parallel()
			assert.Zero(t, lost(t, policy, pausing))
		})
	}
	t.Run("with no pause", func(t *testing.T) {
		t.Parallel()
		assert.NotZero(t, lost(t, seawall.Standard, hurrying))
	})
}

// lost has four workers consume a backlog through an outage, and returns how many messages ran out of deliveries.
func lost(t *testing.T, policy seawall.Policy, work func(context.Context, *seawall.Command, jetstream.Consumer, handler)) int {
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	defer eng.Close()
	cmd := eng.MustDefine("database", seawall.Config{Policy: policy})
	conn, consumer := startBacklog(t)
	var handled, exhausted atomic.Int32
	_, err := conn.Subscribe(server.JSAdvisoryConsumerMaxDeliveryExceedPre+".>", func(*nats.Msg) { exhausted.Add(1) })
	require.NoError(t, err)

	mended := time.Now().Add(outage)
	handle := func(ctx context.Context, _ jetstream.Msg) error {
		return cmd.Run(ctx, func(context.Context) error {
			if time.Now().Before(mended) {
				return syscall.ECONNREFUSED
			}
			handled.Add(1)
			return nil
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() { work(ctx, cmd, consumer, handle) })
	}
	assert.Eventually(t, func() bool { return handled.Load()+exhausted.Load() >= messages }, patience, 25*time.Millisecond)
	cancel()
	conn.Close()
	workers.Wait()
	t.Logf("%d handled, %d lost, %d calls failed", handled.Load(), exhausted.Load(), cmd.Snapshot().Total.Of(stream.Failure))
	return messages - int(handled.Load())
}

func startBacklog(t *testing.T) (*nats.Conn, jetstream.Consumer) {
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	require.NoError(t, err)
	broker.Start()
	t.Cleanup(broker.Shutdown)
	require.True(t, broker.ReadyForConnections(patience))
	conn, err := nats.Connect(broker.ClientURL())
	require.NoError(t, err)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	orders, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders", Storage: jetstream.MemoryStorage})
	require.NoError(t, err)
	for range messages {
		_, err := js.Publish(t.Context(), "orders", nil)
		require.NoError(t, err)
	}
	consumer, err := orders.CreateConsumer(t.Context(), jetstream.ConsumerConfig{MaxDeliver: 5})
	require.NoError(t, err)
	return conn, consumer
}
