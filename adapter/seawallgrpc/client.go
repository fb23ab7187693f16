package seawallgrpc

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/seawall-go/seawall"
)

// ClientOptions configure a [Client]. The zero value is fine.
type ClientOptions struct {
	// Prefix comes before the full method, such as "/shop.Cart/Get", in each command's name. Empty means
	// "grpc-client". Connections whose methods should fail apart need a prefix each.
	Prefix string
	// Commands holds the settings of those commands, and says how many are kept and for how long. Their
	// default Timeout is that of [seawall.Client].
	Commands seawall.KeyedConfig
	// Retryable reports whether a unary method may be called more than once, if its command
	// retries or hedges. Nil means [Idempotent]. Streams are never repeated.
	Retryable func(method string) bool
	// Internal says that the servers are our own, and use Seawall. Each call then carries its priority and tenant,
	// and what a server has shed on purpose or has already retried is not retried here.
	Internal bool
}

// A Client has the interceptors for outgoing calls.
type Client struct {
	commands  *seawall.Keyed
	retryable func(method string) bool
	internal  bool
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
	c := &Client{commands: commands, retryable: options.Retryable, internal: options.Internal}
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
	ctx = withHopMetadata(ctx, c.internal)
	try := func(call *seawall.Call, out outputs) (own, judged error) {
		if !c.internal {
			own = invoke(call.Context(), method, req, out.reply, cc, out.options...)
			return own, judge(ctx, own, client)
		}
		var trailer metadata.MD
		own = invoke(call.Context(), method, req, out.reply, cc, append(slices.Clip(out.options), grpc.Trailer(&trailer))...)
		if trailer[adaptiveKey] != nil {
			call.Delegate()
		}
		return own, readNotes(ctx, cmd, trailer, judge(ctx, own, client))
	}
	if s := cmd.Settings(); (s.Attempts > 1 || s.Hedge != seawall.Off || s.HedgePercentile > 0) && c.retryable(method) {
		return callRepeatedly(ctx, cmd, outputs{reply, opts}, try)
	}
	call, err := cmd.Begin(ctx)
	if err != nil {
		return asStatus(err)
	}
	defer call.End(errPanicked) //nolint:errcheck // it does nothing unless invoke panics
	own, judged := try(call, outputs{reply, opts})
	return settle(own, call.End(judged))
}

// Stream is a [grpc.StreamClientInterceptor]. The answer counts as begun once the stream is open, since a server
// may rightly send nothing for hours.
func (c *Client) Stream(
	ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption,
) (grpc.ClientStream, error) {
	s := &clientStream{parent: withHopMetadata(ctx, c.internal), command: c.commands.Get(method), internal: c.internal}
	var err error
	if s.call, err = s.command.Begin(s.parent); err != nil {
		return nil, asStatus(err)
	}
	err = errPanicked
	defer func() {
		if err != nil {
			_ = s.call.End(err)
		}
	}()
	if s.ClientStream, err = open(s.call.StreamContext(), desc, cc, method, opts...); err != nil {
		return nil, settle(err, s.call.End(judge(ctx, err, client)))
	}
	if err = s.call.Answer(nil); err != nil {
		return nil, asStatus(err)
	}
	s.oneReply = !desc.ServerStreams
	s.unwatch = context.AfterFunc(ctx, func() { _ = s.call.End(s.judge(ctx.Err())) }) // the caller may leave without receiving
	return s, nil
}

// A clientStream tells its call how it has ended.
type clientStream struct {
	grpc.ClientStream
	parent             context.Context
	command            *seawall.Command
	call               *seawall.Call
	unwatch            func() bool
	oneReply, internal bool
	replied            atomic.Bool
}

func (s *clientStream) judge(err error) error {
	return judgeStream(s.parent, err, client, s.replied.Load())
}

func (s *clientStream) end(judged error) {
	s.unwatch()
	_ = s.call.End(judged)
}

//nolint:errorlint // gRPC returns io.EOF bare
func (s *clientStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	switch {
	case err == io.EOF, err == nil && s.oneReply:
		s.end(nil)
	case err == nil:
		s.replied.Store(true)
	case s.internal:
		s.end(readNotes(s.parent, s.command, s.Trailer(), s.judge(err)))
	default:
		s.end(s.judge(err))
	}
	return err
}

func (s *clientStream) SendMsg(m any) error {
	err := s.ClientStream.SendMsg(m)
	if err != nil && err != io.EOF { //nolint:errorlint // io.EOF is bare, and means that RecvMsg has the status
		s.end(s.judge(err))
	}
	return err
}

func (s *clientStream) Header() (metadata.MD, error) {
	header, err := s.ClientStream.Header()
	if err != nil {
		s.end(s.judge(err))
	}
	return header, err
}
