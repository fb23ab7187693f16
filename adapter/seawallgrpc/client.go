package seawallgrpc

import (
	"cmp"
	"context"
	"io"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/deadline"
)

// ClientOptions configure a [Client]. The zero value is fine.
type ClientOptions struct {
	// Prefix comes before the full method, such as "/shop.Cart/Get", in each command's name. Empty means
	// "grpc-client". Connections whose methods should fail apart need a prefix each.
	Prefix string
	// Commands holds the settings of those commands, and says how many are kept and for how long.
	Commands seawall.KeyedConfig
	// Retryable reports whether a unary method may be called more than once, if its command has
	// Attempts to spare. Nil means [Idempotent]. Streams are never retried.
	Retryable func(method string) bool
}

// A Client has the interceptors for outgoing calls.
type Client struct {
	commands  *seawall.Keyed
	retryable func(method string) bool
}

// NewClient returns interceptors whose commands are in eng. The options may be nil.
func NewClient(eng *seawall.Engine, options *ClientOptions) (*Client, error) {
	if options == nil {
		options = new(ClientOptions)
	}
	commands, err := eng.DefineKeyed(cmp.Or(options.Prefix, "grpc-client"), options.Commands)
	if err != nil {
		return nil, err
	}
	c := &Client{commands: commands, retryable: options.Retryable}
	if c.retryable == nil {
		c.retryable = Idempotent
	}
	return c, nil
}

// Idempotent reports whether the .proto file of a full method, such as "/shop.Cart/Get", gives it an
// idempotency_level of NO_SIDE_EFFECTS or IDEMPOTENT.
func Idempotent(method string) bool {
	name := strings.Replace(strings.TrimPrefix(method, "/"), "/", ".", 1)
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if found == nil {
		return false
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

// Unary is a [grpc.UnaryClientInterceptor]. The timeout reaches the server as the call's deadline.
func (c *Client) Unary(
	ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
) error {
	cmd := c.commands.Get(method)
	if cmd.Settings().Attempts > 1 && c.retryable(method) {
		return withRetries(ctx, cmd, func(ctx context.Context) error { return invoke(ctx, method, req, reply, cc, opts...) })
	}
	call, err := cmd.Begin(ctx)
	if err != nil {
		return asStatus(err)
	}
	defer call.End(errPanicked) //nolint:errcheck // it does nothing unless invoke panics
	err = invoke(call.Context(), method, req, reply, cc, opts...)
	return settle(err, call.End(judge(ctx, err, client)))
}

// withRetries never returns while invoke runs, even under goroutine isolation, since that writes to
// the caller's reply. The wait is short, because gRPC heeds the context.
func withRetries(parent context.Context, cmd *seawall.Command, invoke func(context.Context) error) error {
	type result struct{ err error }
	var running sync.Mutex
	last, err := seawall.Do(parent, cmd, func(ctx context.Context) (result, error) {
		running.Lock()
		defer running.Unlock()
		if err := ctx.Err(); err != nil {
			return result{}, err
		}
		err := invoke(ctx)
		return result{err}, adviseRetry(judge(parent, err, client))
	})
	running.Lock()
	defer running.Unlock()
	return settle(last.err, err)
}

// Stream is a [grpc.StreamClientInterceptor].
func (c *Client) Stream(
	ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption,
) (grpc.ClientStream, error) {
	ctx, cmd := deadline.Pausable(ctx), c.commands.Get(method)
	call, err := cmd.Begin(ctx)
	if err != nil {
		return nil, asStatus(err)
	}
	var t *trial
	defer func() {
		if t == nil {
			_ = call.End(errPanicked)
		}
	}()

	lease := deadline.Keep(call.Context(), ctx)
	stream, err := open(call.Context(), desc, cc, method, opts...)
	if err != nil {
		return nil, settle(err, call.End(judge(ctx, err, client)))
	}
	if !lease.Commit() {
		return nil, asStatus(call.End(cmp.Or(ctx.Err(), context.DeadlineExceeded)))
	}
	t = startTrial(ctx, cmd, call, lease, client)
	return &clientStream{ClientStream: stream, trial: t, oneReply: !desc.ServerStreams}, nil
}

// A clientStream tells its trial when it has ended.
type clientStream struct {
	grpc.ClientStream
	trial    *trial
	oneReply bool
}

//nolint:errorlint // gRPC returns io.EOF bare
func (s *clientStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	switch {
	case err == io.EOF, err == nil && s.oneReply:
		s.trial.end(nil)
	case err != nil:
		s.trial.end(err)
	}
	return err
}

func (s *clientStream) SendMsg(m any) error {
	err := s.ClientStream.SendMsg(m)
	if err != nil && err != io.EOF { //nolint:errorlint // io.EOF is bare, and means that RecvMsg has the status
		s.trial.end(err)
	}
	return err
}

func (s *clientStream) Header() (metadata.MD, error) {
	header, err := s.ClientStream.Header()
	if err != nil {
		s.trial.end(err)
	}
	return header, err
}
