package seawallhttp

import (
	"cmp"
	"log/slog"
	"net/http"
	"sync"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/inbound"
)

// MiddlewareOptions configure a [Middleware]. The zero value is fine.
type MiddlewareOptions struct {
	// Name gives the key of a request's command, as is needed with a router that Wrap does not know.
	// Nil, or an empty result, means the request's route, such as "GET /users/{id}".
	Name func(*http.Request) string
	// Prefix comes before the key in each command's name.
	Prefix string
	// Commands holds the settings of those commands, and says how many are kept and for how long.
	// Handlers are never retried or isolated. They have no timeout and no circuit unless this, or a
	// file's entry for the command, asks for one: see [seawall.Server].
	Commands seawall.KeyedConfig
	// Internal says that the clients are our own, so that a request can set its priority and its tenant. Without
	// it, a request can only lower its priority or shorten its time.
	Internal bool
}

// A Middleware serves each request through a command, in a new request scope for [seawall.Cached].
//
// A 5xx, a panic or a broken body is a failure. Every 4xx, 501 and 505 is a bad request, so that one client cannot open
// a circuit for the rest. A refused request gets 503, or 429 from a rate limit, with Retry-After. At a
// timeout the request's context ends, and if the handler then returns without an answer the client gets 504.
type Middleware struct {
	name     func(*http.Request) string
	commands *seawall.Keyed
	stalls   *inbound.Stalls
	internal bool
	logger   *slog.Logger
	advice   sync.Once
}

// NewMiddleware returns a middleware whose commands are in eng. The options may be nil.
func NewMiddleware(eng *seawall.Engine, options *MiddlewareOptions) (*Middleware, error) {
	if options == nil {
		options = new(MiddlewareOptions)
	}
	cfg := options.Commands
	cfg.Config.Role = cmp.Or(cfg.Config.Role, seawall.Server)
	commands, err := eng.DefineKeyed(options.Prefix, cfg)
	if err != nil {
		return nil, err
	}
	return &Middleware{
		name: options.Name, commands: commands, stalls: inbound.NewStalls(eng.Logger()), internal: options.Internal, logger: eng.Logger(),
	}, nil
}

// Wrap guards an [http.ServeMux], or a handler inside one. For other routers see [Chi], [Gin] and [Echo].
//
// Requests that a wrapped ServeMux would answer itself, with 404 or 405, make no command and count nowhere. All
// other requests whose route is not known share the command "(any route)", and the log says once what to write.
func (m *Middleware) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := m.wrappedKey(next, w, r); key != "" {
			m.serve(key, next, w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// serve uses Begin, which stays on this goroutine whatever the settings say: a handler must not touch
// its writer after ServeHTTP has returned.
func (m *Middleware) serve(key string, next http.Handler, w http.ResponseWriter, r *http.Request) {
	cmd := m.commands.Get(key)
	response := &responseWriter{ResponseWriter: w, command: cmd, head: r.Method == http.MethodHead}
	response.evicting = bulkhead.Evicting{Context: r.Context(), Evictor: m.stalls}
	ctx := seawall.WithRequestScope(&response.evicting)
	if response.request = hop.Receive(ctx, hop.Read(r.Header), m.internal); response.request != nil {
		ctx = response.request
	}
	var body *inbound.Body
	if hasBody(r.Body) {
		body = inbound.NewBody(w, r)
	}
	if m.internal && cmd.Adapts() {
		w.Header().Set(hop.Adaptive, "1")
	}
	call, err := cmd.Begin(ctx)
	if err != nil {
		response.request.Close()
		refuse(w, r, body, err)
		return
	}
	response.parent, response.call, response.body = ctx, call, body
	inner := r.WithContext(call.StreamContext())
	if body != nil {
		body.Watch(m.stalls, bulkheadOf(cmd), 0)
		inner.Body = body
		response.upload = watchUpload(inner, call)
	}
	defer func() {
		response.close()
		// Outer middleware looks for the pattern on r, and the server for temporary files to remove.
		r.Pattern, r.MultipartForm = inner.Pattern, inner.MultipartForm
	}()
	next.ServeHTTP(response, inner)
	if err := response.finish(); err != nil {
		refuse(w, r, body, cmp.Or(seawall.BadRequest(body.Broken()), err))
		response.refused = true
	}
}

func bulkheadOf(cmd *seawall.Command) string { return cmp.Or(cmd.Settings().Bulkhead, cmd.Name()) }

func refuse(w http.ResponseWriter, r *http.Request, body *inbound.Body, err error) {
	body.Abandon()
	if r.ProtoMajor == 1 && r.Context().Err() != nil {
		w.Header().Set("Connection", "close") // net/http may have canceled the connection, and so its later requests
	}
	WriteError(w, err)
}
