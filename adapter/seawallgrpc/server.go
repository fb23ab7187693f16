package seawallgrpc

import (
	"cmp"
	"context"

	"google.golang.org/grpc"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/deadline"
)

// ServerOptions configure a [Server]. The zero value is fine.
type ServerOptions struct {
	// Prefix comes before the full method, such as "/shop.Cart/Get", in each command's name. Empty means
	// "grpc-server".
	Prefix string
	// Commands holds the settings of those commands, and says how many are kept and for how long.
	// Handlers are never retried or isolated.
	Commands seawall.KeyedConfig
}

// A Server has the interceptors for incoming calls.
type Server struct {
	commands *seawall.Keyed
	// unknown is for [grpc.UnknownServiceHandler], whose methods are whatever clients send, and must
	// not use up the keys of registered ones.
	unknown *seawall.Keyed
}

// NewServer returns interceptors whose commands are in eng. The options may be nil.
func NewServer(eng *seawall.Engine, options *ServerOptions) (*Server, error) {
	if options == nil {
		options = new(ServerOptions)
	}
	prefix := cmp.Or(options.Prefix, "grpc-server")
	commands, err := eng.DefineKeyed(prefix, options.Commands)
	if err != nil {
		return nil, err
	}
	unknown, err := eng.DefineKeyed(prefix, options.Commands)
	if err != nil {
		return nil, err
	}
	return &Server{commands: commands, unknown: unknown}, nil
}

// Unary is a [grpc.UnaryServerInterceptor]. The handler's context ends at the timeout, and has a new
// request scope for [seawall.Cached].
func (s *Server) Unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	call, err := s.commands.Get(info.FullMethod).Begin(deadline.Remote(seawall.WithRequestScope(ctx)))
	if err != nil {
		return nil, asStatus(err)
	}
	defer call.End(errPanicked) //nolint:errcheck // it does nothing unless handle panics
	reply, err := handle(call.Context(), req)
	return reply, settle(err, call.End(judge(ctx, err, server)))
}

// Stream is a [grpc.StreamServerInterceptor]. The handler gets the stream as it came, with no timeout.
func (s *Server) Stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	commands := s.commands
	if service == nil {
		commands = s.unknown
	}
	ctx, cmd := deadline.Pausable(stream.Context()), commands.Get(info.FullMethod)
	call, err := cmd.Begin(ctx)
	if err != nil {
		return asStatus(err)
	}
	t := startTrial(ctx, cmd, call, deadline.Keep(call.Context(), ctx), server)
	err = errPanicked
	defer func() { t.end(err) }()
	err = handle(service, stream)
	return settle(err, err)
}
