package seawallgrpc

import (
	"cmp"
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/hop"
)

// ServerOptions configure a [Server]. The zero value is fine.
type ServerOptions struct {
	// Prefix comes before the full method, such as "/shop.Cart/Get", in each command's name. Empty means
	// "grpc-server".
	Prefix string
	// Commands holds the settings of those commands, and says how many are kept and for how long.
	// Handlers are never retried or isolated. They have no timeout and no circuit unless this, or a
	// file's entry for the command, asks for one: see [seawall.Server].
	Commands seawall.KeyedConfig
	// Internal says that the clients are our own, so that a call can set its priority and its tenant. Without it,
	// a call can only lower its priority.
	Internal bool
}

// A Server has the interceptors for incoming calls.
type Server struct {
	commands *seawall.Keyed
	// unknown is for [grpc.UnknownServiceHandler], whose methods are whatever clients send, and must
	// not use up the keys of registered ones.
	unknown  *seawall.Keyed
	internal bool
}

// NewServer returns interceptors whose commands are in eng. The options may be nil.
func NewServer(eng *seawall.Engine, options *ServerOptions) (*Server, error) {
	if options == nil {
		options = new(ServerOptions)
	}
	prefix, cfg := cmp.Or(options.Prefix, "grpc-server"), options.Commands
	cfg.Config.Role = cmp.Or(cfg.Config.Role, seawall.Server)
	commands, err := eng.DefineKeyed(prefix, cfg)
	if err != nil {
		return nil, err
	}
	unknown, err := eng.DefineKeyed(prefix, cfg)
	if err != nil {
		return nil, err
	}
	return &Server{commands: commands, unknown: unknown, internal: options.Internal}, nil
}

// Unary is a [grpc.UnaryServerInterceptor]. The handler's context ends at any timeout, and has a new
// request scope for [seawall.Cached].
func (s *Server) Unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	ctx, request := s.receive(seawall.WithRequestScope(ctx))
	cmd := s.commands.Get(info.FullMethod)
	if s.internal && cmd.Adapts() {
		_ = grpc.SetTrailer(ctx, metadata.Pairs(adaptiveKey, "1")) // it fails only if the caller has gone
	}
	call, err := cmd.Begin(ctx)
	if err != nil {
		return nil, refuse(ctx, err)
	}
	defer call.End(errPanicked) //nolint:errcheck // it does nothing unless handle panics
	reply, err := handle(call.Context(), req)
	return reply, settle(err, call.End(writeNotes(ctx, cmd, request, judge(ctx, err, server))))
}

// Stream is a [grpc.StreamServerInterceptor]. The handler has no timeout.
func (s *Server) Stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	commands := s.commands
	if service == nil {
		commands = s.unknown
	}
	ctx, request := s.receive(stream.Context())
	cmd := commands.Get(info.FullMethod)
	call, err := cmd.Begin(ctx)
	if err != nil {
		return refuse(ctx, err)
	}
	defer call.End(errPanicked) //nolint:errcheck // it does nothing unless handle panics
	_ = call.Answer(nil)
	watched := &serverStream{ServerStream: stream, ctx: ctx}
	err = handle(service, watched)
	_ = call.End(writeNotes(ctx, cmd, request, judgeStream(ctx, err, server, watched.replied.Load())))
	return settle(err, err)
}

// receive adds to ctx what the caller has said of its call. The request is nil if there is nothing.
func (s *Server) receive(ctx context.Context) (context.Context, *hop.Request) {
	if request := hop.Receive(ctx, incoming(ctx, s.internal), s.internal); request != nil {
		return request, request
	}
	return ctx, nil
}

// A serverStream has the call's context, and notes whether the handler has replied.
type serverStream struct {
	grpc.ServerStream
	ctx     context.Context
	replied atomic.Bool
}

func (s *serverStream) Context() context.Context { return s.ctx }

func (s *serverStream) SendMsg(m any) error {
	err := s.ServerStream.SendMsg(m)
	if err == nil {
		s.replied.Store(true)
	}
	return err
}
