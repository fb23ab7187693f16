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
	// Handlers are never retried or isolated. They have no timeout and no circuit unless this, or a
	// file's entry for the command, asks for one: see [seawall.Server].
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
	return &Server{commands: commands, unknown: unknown}, nil
}

// Unary is a [grpc.UnaryServerInterceptor]. The handler's context ends at any timeout, and has a new
// request scope for [seawall.Cached].
func (s *Server) Unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	call, err := s.commands.Get(info.FullMethod).Begin(seawall.WithRequestScope(ctx))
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
	ctx := deadline.Pausable(stream.Context())
	call, err := commands.Get(info.FullMethod).Begin(ctx)
	if err != nil {
		return asStatus(err)
	}
	lease := deadline.Keep(call.Context(), ctx)
	lease.Trial()
	_ = call.End(nil)

	err = errPanicked
	defer func() {
		if err == nil {
			lease.Release()
		} else {
			lease.Fail(judge(ctx, err, server))
		}
	}()
	err = handle(service, stream)
	return settle(err, err)
}
