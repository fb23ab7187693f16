package seawallgrpc

import (
	"cmp"
	"context"
	"io"
	"strings"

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
	// Commands holds the settings of those commands, and says how many are kept and for how long. Their
	// Timeout is 15 s unless a setting says otherwise.
	Commands seawall.KeyedConfig
	// Retryable reports whether a unary method may be called more than once, if its command
	// retries or hedges. Nil means [Idempotent]. Streams are never repeated.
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
	cfg := options.Commands
	cfg.Config.Role = cmp.Or(cfg.Config.Role, seawall.Client)
	commands, err := eng.DefineKeyed(cmp.Or(options.Prefix, "grpc-client"), cfg)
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
	if s := cmd.Settings(); (s.Attempts > 1 || s.Hedge != seawall.Off || s.HedgePercentile > 0) && c.retryable(method) {
		return callRepeatedly(ctx, cmd, outputs{reply, opts}, func(ctx context.Context, out outputs) error {
			return invoke(ctx, method, req, out.reply, cc, out.options...)
		})
	}
	call, err := cmd.Begin(ctx)
	if err != nil {
		return asStatus(err)
	}
	defer call.End(errPanicked) //nolint:errcheck // it does nothing unless invoke panics
	err = invoke(call.Context(), method, req, reply, cc, opts...)
	return settle(err, call.End(judge(ctx, err, client)))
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
	defer call.End(errPanicked) //nolint:errcheck // it does nothing unless open panics

	lease := deadline.Keep(call.Context(), ctx)
	stream, err := open(call.Context(), desc, cc, method, opts...)
	if err != nil {
		return nil, settle(err, call.End(judge(ctx, err, client)))
	}
	// Opening proves little, since gRPC does that without waiting for the server.
	if !lease.Trial() {
		return nil, asStatus(call.End(cmp.Or(ctx.Err(), context.DeadlineExceeded)))
	}
	_ = call.End(nil)
	unwatch := context.AfterFunc(ctx, func() { lease.Fail(ctx.Err()) }) // the caller may leave without receiving
	return &clientStream{ClientStream: stream, parent: ctx, lease: lease, unwatch: unwatch, oneReply: !desc.ServerStreams}, nil
}

// A clientStream tells its call's trial how it has ended.
type clientStream struct {
	grpc.ClientStream
	parent   context.Context
	lease    deadline.Lease
	unwatch  func() bool
	oneReply bool
}

func (s *clientStream) end(err error) {
	s.unwatch()
	if err == nil {
		s.lease.Release()
	} else {
		s.lease.Fail(judge(s.parent, err, client))
	}
}

//nolint:errorlint // gRPC returns io.EOF bare
func (s *clientStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	switch {
	case err == io.EOF, err == nil && s.oneReply:
		s.end(nil)
	case err != nil:
		s.end(err)
	}
	return err
}

func (s *clientStream) SendMsg(m any) error {
	err := s.ClientStream.SendMsg(m)
	if err != nil && err != io.EOF { //nolint:errorlint // io.EOF is bare, and means that RecvMsg has the status
		s.end(err)
	}
	return err
}

func (s *clientStream) Header() (metadata.MD, error) {
	header, err := s.ClientStream.Header()
	if err != nil {
		s.end(err)
	}
	return header, err
}
