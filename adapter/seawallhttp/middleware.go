package seawallhttp

import (
	"net/http"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/deadline"
	"github.com/seawall-go/seawall/internal/serving"
)

// anyRoute is the key for requests that have no pattern to go by.
const anyRoute = "(any route)"

// MiddlewareOptions configure a [Middleware]. The zero value is fine.
type MiddlewareOptions struct {
	// Name gives the key of a request's command, as is needed with another router. Nil, or an empty
	// result, means the request's [http.ServeMux] pattern.
	Name func(*http.Request) string
	// Prefix comes before the key in each command's name.
	Prefix string
	// Commands holds the settings of those commands, and says how many are kept and for how long.
	// Handlers are never retried or isolated.
	Commands seawall.KeyedConfig
}

// A Middleware serves each request through a command, in a new request scope for [seawall.Cached].
//
// A 5xx or a panic is a failure. Every 4xx is a bad request, 429 included, so that one client cannot
// open a circuit for the rest. A refused request gets 503 with Retry-After. At the timeout the
// request's context ends, and if the handler then returns without an answer the client gets 504.
type Middleware struct {
	name     func(*http.Request) string
	commands *seawall.Keyed
}

// NewMiddleware returns a middleware whose commands are in eng. The options may be nil.
func NewMiddleware(eng *seawall.Engine, options *MiddlewareOptions) (*Middleware, error) {
	if options == nil {
		options = new(MiddlewareOptions)
	}
	commands, err := eng.DefineKeyed(options.Prefix, options.Commands)
	if err != nil {
		return nil, err
	}
	return &Middleware{name: options.Name, commands: commands}, nil
}

// Wrap guards next, which may be a whole [http.ServeMux] or a handler to be registered with one.
// Requests that the mux would answer itself, with 404 or 405, make no command and count nowhere. Around
// any other handler there is no pattern, and without a Name all share the command "(any route)".
func (m *Middleware) Wrap(next http.Handler) http.Handler {
	mux, _ := next.(*http.ServeMux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := m.key(mux, r); key != "" {
			serve(m.commands.Get(key), next, w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// key is empty if no handler of mux will see r.
func (m *Middleware) key(mux *http.ServeMux, r *http.Request) string {
	if m.name != nil {
		if key := m.name(r); key != "" {
			return key
		}
	}
	switch {
	case mux != nil:
		_, pattern := mux.Handler(r)
		if r.Method == http.MethodConnect && pattern == r.URL.Path+"/" {
			return "" // for this redirect the mux gives the client's own path as the pattern
		}
		return pattern
	case r.Pattern != "":
		return r.Pattern
	default:
		return anyRoute
	}
}

// serve uses Begin, which stays on this goroutine whatever the settings say: a handler must not touch
// its writer after ServeHTTP has returned.
func serve(cmd *seawall.Command, next http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx := seawall.WithRequestScope(r.Context())
	if hasBody(r.Body) {
		ctx = deadline.Pausable(ctx)
	}
	call, err := cmd.Begin(ctx)
	if err != nil {
		refuse(w, r, err)
		return
	}
	response := &responseWriter{ResponseWriter: w, parent: ctx, call: call, lease: deadline.Keep(call.Context(), ctx)}
	inner := r.WithContext(call.Context())
	if hasBody(r.Body) {
		inner.Body = serving.NewBody(w, r.Body)
		response.upload = watchUpload(inner, response.lease)
	}
	defer func() {
		response.close()
		// Outer middleware looks for the pattern on r, and the server for temporary files to remove.
		r.Pattern, r.MultipartForm = inner.Pattern, inner.MultipartForm
	}()
	next.ServeHTTP(response, inner)
	if err := response.finish(); err != nil {
		refuse(w, r, err)
	}
}

func refuse(w http.ResponseWriter, r *http.Request, err error) {
	serving.SkipBody(w, r)
	serving.Refuse(w, err)
}
