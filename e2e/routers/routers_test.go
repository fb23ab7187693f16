package routers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	chimw "github.com/go-chi/chi/v5/middleware"
	echo4 "github.com/labstack/echo/v4"
	echo5 "github.com/labstack/echo/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/stream"
)

func TestMain(m *testing.M) {
	gin.SetMode(gin.ReleaseMode)
	m.Run()
}

// An action is a handler's work. It returns the status to send, or 0 to send nothing.
type action func(ctx context.Context) int

// An app has the routes GET /healthz, and GET and POST /api/users/ID. The GET of a user runs act.
type app func(mw *seawallhttp.Middleware, act action) http.Handler

// apps are the ways to mount the middleware.
func apps() map[string]app {
	all := map[string]app{}
	for _, how := range []string{"Use", "Use among others", "Use behind WithoutCancel", "Use in sub-routers", "With", "Use under a ServeMux"} {
		all["chi "+how] = func(mw *seawallhttp.Middleware, act action) http.Handler { return chiApp(how, mw, act) }
	}
	all["gin"], all["echo4"], all["echo5"] = ginApp, echo4App, echo5App
	all["gin with an error handler"] = ginAppWithErrorHandler
	return all
}

func chiApp(how string, mw *seawallhttp.Middleware, act action) http.Handler {
	ok := func(http.ResponseWriter, *http.Request) {}
	root, api := chi.NewRouter(), chi.NewRouter()
	var health, users chi.Router = root, api
	var handler http.Handler = root
	guard := seawallhttp.Chi(mw, chi.RouteContext)
	switch how {
	case "Use":
		root.Use(guard)
	case "Use among others":
		root.Use(chimw.RequestID, chimw.Timeout(time.Hour), chimw.StripSlashes, guard, chimw.Recoverer)
	case "Use behind WithoutCancel":
		root.Use(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				next.ServeHTTP(w, r.WithContext(context.WithoutCancel(r.Context())))
			})
		}, guard)
	case "Use in sub-routers":
		api.Use(guard)
		health = root.With(guard)
	case "With":
		health, users = root.With(guard), api.With(guard)
	case "Use under a ServeMux":
		root.Use(guard)
		mux := http.NewServeMux()
		mux.Handle("/", root)
		handler = mux
	}
	health.Get("/healthz", ok)
	users.Post("/users/{id}", ok)
	users.Get("/users/{id}", func(w http.ResponseWriter, r *http.Request) {
		if chi.URLParam(r, "id") == "" {
			panic("the parameter was lost")
		}
		if code := act(r.Context()); code != 0 {
			w.WriteHeader(code)
		}
	})
	root.Mount("/api", api)
	return handler
}

func ginApp(mw *seawallhttp.Middleware, act action) http.Handler {
	router := gin.New()
	router.Use(seawallhttp.Gin[*gin.Context](mw))
	ok := func(c *gin.Context) { c.String(http.StatusOK, "ok") }
	router.GET("/healthz", ok)
	api := router.Group("/api")
	api.POST("/users/:id", ok)
	api.GET("/users/:id", func(c *gin.Context) { c.Status(act(c.Request.Context())) })
	return router
}

func ginAppWithErrorHandler(mw *seawallhttp.Middleware, act action) http.Handler {
	router := gin.New()
	router.Use(func(c *gin.Context) {
		if c.Next(); len(c.Errors) > 0 {
			c.JSON(c.Errors[0].Meta.(int), "no")
		}
	}, seawallhttp.Gin[*gin.Context](mw))
	ok := func(c *gin.Context) { c.String(http.StatusOK, "ok") }
	router.GET("/healthz", ok)
	router.POST("/api/users/:id", ok)
	router.GET("/api/users/:id", func(c *gin.Context) {
		if code := act(c.Request.Context()); code >= http.StatusBadRequest {
			_ = c.Error(errors.New("no")).SetMeta(code)
		}
	})
	return router
}

func echo4App(mw *seawallhttp.Middleware, act action) http.Handler {
	e := echo4.New()
	e.Use(seawallhttp.Echo(mw, echo4.WrapMiddleware))
	ok := func(c echo4.Context) error { return c.NoContent(http.StatusOK) }
	e.GET("/healthz", ok)
	api := e.Group("/api")
	api.POST("/users/:id", ok)
	api.GET("/users/:id", func(c echo4.Context) error {
		return asEchoError(act(c.Request().Context()), func(code int) error { return echo4.NewHTTPError(code) })
	})
	return e
}

func echo5App(mw *seawallhttp.Middleware, act action) http.Handler {
	e := echo5.New()
	e.Use(seawallhttp.Echo(mw, echo5.WrapMiddleware))
	ok := func(c *echo5.Context) error { return c.NoContent(http.StatusOK) }
	e.GET("/healthz", ok)
	api := e.Group("/api")
	api.POST("/users/:id", ok)
	api.GET("/users/:id", func(c *echo5.Context) error {
		return asEchoError(act(c.Request().Context()), func(code int) error { return echo5.NewHTTPError(code, "no") })
	})
	return e
}

func asEchoError(code int, httpError func(int) error) error {
	switch code {
	case 0, http.StatusOK:
		return nil
	case http.StatusInternalServerError:
		return errors.New("the database is down")
	default:
		return httpError(code)
	}
}

// A rig is one app on virtual time.
type rig struct {
	eng     *seawall.Engine
	handler http.Handler
	user    string // the route of a user, in this router's spelling
}

func underEach(t *testing.T, cfg seawall.Config, act action, test func(*testing.T, rig)) {
	for name, build := range apps() {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				eng, mw := newMiddleware(t, cfg)
				r := rig{eng, build(mw, act), "/api/users/:id"}
				if strings.HasPrefix(name, "chi") {
					r.user = "/api/users/{id}"
				}
				test(t, r)
			})
		})
	}
}

func newMiddleware(t testing.TB, cfg seawall.Config) (*seawall.Engine, *seawallhttp.Middleware) {
	eng := seawall.New(nil)
	t.Cleanup(eng.Close)
	mw, err := seawallhttp.NewMiddleware(eng, &seawallhttp.MiddlewareOptions{Commands: seawall.KeyedConfig{Config: cfg}})
	require.NoError(t, err)
	return eng, mw
}

// serve ends the request's context on return, as a server does.
func serve(h http.Handler, method, target string) *httptest.ResponseRecorder {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w := httptest.NewRecorder()
	r := httptest.NewRequestWithContext(ctx, method, target, nil)
	r.Header.Set("Seawall-Timeout", "3600000") // as an internal client sends, and which gives the request a context of ours
	h.ServeHTTP(w, r)
	return w
}

func (r rig) total(name string, kind stream.Kind) uint64 {
	synctest.Wait()
	if cmd := r.eng.Command(name); cmd != nil {
		return cmd.Snapshot().Total.Of(kind)
	}
	return 0
}

func (r rig) names() (all []string) {
	for _, cmd := range r.eng.Commands() {
		all = append(all, cmd.Name())
	}
	return all
}

func answering(code int) action { return func(context.Context) int { return code } }

func TestEachRouteHasItsOwnCommand(t *testing.T) {
	underEach(t, seawall.Config{}, answering(500), func(t *testing.T, r rig) {
		for i := range 50 {
			assert.Equal(t, 500, serve(r.handler, "GET", fmt.Sprint("/api/users/", i)).Code)
			assert.Equal(t, 200, serve(r.handler, "POST", fmt.Sprint("/api/users/", i)).Code)
			assert.Equal(t, 200, serve(r.handler, "GET", "/healthz").Code)
		}
		assert.Equal(t, []string{"GET " + r.user, "GET /healthz", "POST " + r.user}, r.names())
		assert.EqualValues(t, 50, r.total("GET "+r.user, stream.Failure))
		assert.EqualValues(t, 50, r.total("GET /healthz", stream.Success))
	})
}

func TestACircuitThatWasAskedForCutsOffOneRoute(t *testing.T) {
	underEach(t, seawall.Config{Policy: seawall.Standard}, answering(500), func(t *testing.T, r rig) {
		for range 20 {
			require.Equal(t, 500, serve(r.handler, "GET", "/api/users/7").Code)
		}
		refused := serve(r.handler, "GET", "/api/users/8")
		assert.Equal(t, 503, refused.Code)
		assert.Equal(t, "5", refused.Header().Get("Retry-After"))
		assert.Equal(t, 200, serve(r.handler, "POST", "/api/users/7").Code)
		assert.Equal(t, 200, serve(r.handler, "GET", "/healthz").Code)
	})
}

func TestAHungRouteFillsOnlyItsOwnBulkhead(t *testing.T) {
	hang := func(context.Context) int { time.Sleep(time.Minute); return 200 }
	underEach(t, seawall.Config{MaxConcurrent: 3}, hang, func(t *testing.T, r rig) {
		var hung sync.WaitGroup
		defer hung.Wait()
		for range 3 {
			hung.Go(func() { assert.Equal(t, 200, serve(r.handler, "GET", "/api/users/7").Code) })
		}
		synctest.Wait()
		assert.Equal(t, 503, serve(r.handler, "GET", "/api/users/7").Code)
		assert.Equal(t, 200, serve(r.handler, "GET", "/healthz").Code)
	})
}

func TestAnOutcomeFollowsTheStatusThatTheClientGets(t *testing.T) {
	for code, want := range map[int]stream.Kind{0: stream.Success, 404: stream.BadRequest, 500: stream.Failure, 503: stream.Failure} {
		underEach(t, seawall.Config{}, answering(code), func(t *testing.T, r rig) {
			assert.Equal(t, max(code, 200), serve(r.handler, "GET", "/api/users/7").Code)
			assert.EqualValues(t, 1, r.total("GET "+r.user, want), code)
			assert.EqualValues(t, 1, r.total("GET "+r.user, stream.Outcomes), code)
			assert.Zero(t, r.eng.Command("GET "+r.user).Snapshot().InFlight)
		})
	}
}

func TestATimeoutEndsTheHandlersContextAndGivesOneAnswer(t *testing.T) {
	wait := func(ctx context.Context) int { <-ctx.Done(); return 500 }
	underEach(t, seawall.Config{Timeout: time.Second}, wait, func(t *testing.T, r rig) {
		w := serve(r.handler, "GET", "/api/users/7")
		assert.Contains(t, []int{500, 504}, w.Code)
		assert.LessOrEqual(t, strings.Count(w.Body.String(), "\n"), 1)
		assert.EqualValues(t, 1, r.total("GET "+r.user, stream.Timeout))
	})
}

func TestJunkRequestsMakeFewCommands(t *testing.T) {
	underEach(t, seawall.Config{}, answering(200), func(t *testing.T, r rig) {
		for i := range 50 {
			serve(r.handler, "GET", fmt.Sprint("/secret", i))
			serve(r.handler, "GET", fmt.Sprint("/api/secret/", i))
			serve(r.handler, fmt.Sprint("SECRET", i), "/api/users/7")
		}
		assert.LessOrEqual(t, len(r.names()), 2)
		assert.NotContains(t, strings.ToLower(fmt.Sprint(r.names())), "secret")
	})
}

func TestAGinStreamHoldsNoSlotAndOutlivesTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng, mw := newMiddleware(t, seawall.Config{Timeout: time.Second})
		router := gin.New()
		router.Use(seawallhttp.Gin[*gin.Context](mw))
		router.GET("/events", func(c *gin.Context) {
			c.Writer.Flush()
			time.Sleep(time.Minute)
			c.SSEvent("state", fmt.Sprint(eng.Command("GET /events").Snapshot().InFlight, c.Request.Context().Err()))
		})
		assert.Contains(t, serve(router, "GET", "/events").Body.String(), "0 <nil>")
	})
}

func TestChiRoutesAreKnownBesideMiddlewareThatChangesThem(t *testing.T) {
	for _, guardFirst := range []bool{false, true} {
		eng, mw := newMiddleware(t, seawall.Config{})
		chain := chi.Middlewares{chimw.GetHead, chimw.StripSlashes, seawallhttp.Chi(mw, chi.RouteContext)}
		if guardFirst {
			slices.Reverse(chain)
		}
		router := chi.NewRouter()
		router.Use(chain...)
		router.Get("/users/{id}", func(http.ResponseWriter, *http.Request) {})
		assert.Equal(t, 200, serve(router, "GET", "/users/7/").Code)
		assert.Equal(t, 200, serve(router, "HEAD", "/users/7").Code)
		assert.Equal(t, []string{"GET /users/{id}", "HEAD /users/{id}"}, rig{eng: eng}.names())
	}
}

func TestEchoRoutesAreKnownUnderAHost(t *testing.T) {
	eng, mw := newMiddleware(t, seawall.Config{})
	e := echo4.New()
	e.Use(seawallhttp.Echo(mw, echo4.WrapMiddleware))
	e.Host("api.test").GET("/users/:id", func(c echo4.Context) error { return c.NoContent(http.StatusOK) })
	assert.Equal(t, 200, serve(e, "GET", "http://api.test/users/7").Code)
	assert.Equal(t, []string{"GET /users/:id"}, rig{eng: eng}.names())
}

func TestWrapSaysOnceWhatToWriteForARouterThatItCannotAsk(t *testing.T) {
	for name, mount := range map[string]func(*seawallhttp.Middleware) http.Handler{
		"around gin": func(mw *seawallhttp.Middleware) http.Handler { return mw.Wrap(gin.New()) },
		"in chi": func(mw *seawallhttp.Middleware) http.Handler {
			router := chi.NewRouter()
			router.Use(mw.Wrap)
			router.Get("/", http.NotFound)
			return router
		},
		"in echo 5": func(mw *seawallhttp.Middleware) http.Handler {
			e := echo5.New()
			e.Use(echo5.WrapMiddleware(mw.Wrap))
			e.GET("/", func(*echo5.Context) error { return nil })
			return e
		},
	} {
		var log strings.Builder
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		mw, err := seawallhttp.NewMiddleware(eng, nil)
		require.NoError(t, err)
		handler := mount(mw)
		serve(handler, "GET", "/")
		serve(handler, "GET", "/")
		eng.Close()
		assert.Equal(t, 1, strings.Count(log.String(), "seawallhttp.Chi(middleware, chi.RouteContext)"), name)
	}
}

// BenchmarkRequest shows what it costs to find the route, in each way of mounting the middleware.
func BenchmarkRequest(b *testing.B) {
	all := apps()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		b.Run(name, func(b *testing.B) {
			_, mw := newMiddleware(b, seawall.Config{})
			handler, w, r := all[name](mw, nil), httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/api/users/7", nil)
			b.ReportAllocs()
			for b.Loop() {
				handler.ServeHTTP(w, r)
			}
		})
	}
}
