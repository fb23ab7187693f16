package seawallhttp

import (
	"cmp"
	"net/http"
	"sync"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/deadline"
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
}

// A Middleware serves each request through a command, in a new request scope for [seawall.Cached].
//
// A 5xx or a panic is a failure. Every 4xx, 501 and 505 is a bad request, so that one client cannot open
// a circuit for the rest. A refused request gets 503, or 429 from a rate limit, with Retry-After. At a
// timeout the request's context ends, and if the handler then returns without an answer the client gets 504.
type Middleware struct {
	name     func(*http.Request) string
	commands *seawall.Keyed
	stalls   *inbound.Stalls
	echoes   sync.Map // the router of each echo 4 server that has called Wrap, by its address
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
	return &Middleware{name: options.Name, commands: commands, stalls: inbound.NewStalls(eng.Logger())}, nil
}

// Wrap guards next, which may be a whole router or a handler inside one. It knows the routes of
// [http.ServeMux], chi, gin and echo, and can be passed to chi's Use or echo's WrapMiddleware.
//
// Requests that a wrapped ServeMux would answer itself, with 404 or 405, make no command and count
// nowhere. All other requests whose route is not known share the command "(any route)".
func (m *Middleware) Wrap(next http.Handler) http.Handler { return &mount{middleware: m, next: next} }

func (m *mount) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if key := m.key(w, r); key != "" {
		m.middleware.serve(m.middleware.commands.Get(key), m.next, w, r)
	} else {
		m.next.ServeHTTP(w, r)
	}
}

// serve uses Begin, which stays on this goroutine whatever the settings say: a handler must not touch
// its writer after ServeHTTP has returned.
func (m *Middleware) serve(cmd *seawall.Command, next http.Handler, w http.ResponseWriter, r *http.Request) {
	response := &responseWriter{ResponseWriter: w, evicting: bulkhead.Evicting{Context: r.Context(), Evictor: m.stalls}}
	ctx := deadline.Pausable(seawall.WithRequestScope(&response.evicting))
	var body *inbound.Body
	if hasBody(r.Body) {
		body = inbound.NewBody(w, r)
	}
	call, err := cmd.Begin(ctx)
	if err != nil {
		refuse(w, r, body, err)
		return
	}
	response.parent, response.call, response.body, response.lease = ctx, call, body, deadline.Keep(call.Context(), ctx)
	inner := r.WithContext(call.Context())
	if body != nil {
		body.Watch(m.stalls, bulkheadOf(cmd), 0)
		inner.Body = body
		response.upload = watchUpload(inner, response.lease)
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
