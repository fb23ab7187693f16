package sim

import (
	"context"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/priority"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

// Engine returns a silent engine that lasts as long as the test.
func Engine(tb testing.TB) *seawall.Engine {
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	tb.Cleanup(eng.Close)
	return eng
}

// Middleware is Seawall's, for a server whose clients are its own.
func Middleware(eng *seawall.Engine, cfg seawall.Config) *seawallhttp.Middleware {
	return measure.Must(seawallhttp.NewMiddleware(eng, &seawallhttp.MiddlewareOptions{Internal: true, Commands: seawall.KeyedConfig{Config: cfg}}))
}

// Prioritized puts failsafe-go's prioritized limiter before next, in the best set-up that we found. It takes
// permits itself, since the stock handler ignores priority, and gets the same labels as Seawall does.
func Prioritized(tb testing.TB, next http.Handler) http.Handler {
	prioritizer := adaptivelimiter.NewPrioritizerBuilder().WithUsageTracker(priority.NewUsageTracker(5*time.Second, 1000)).Build()
	tb.Cleanup(prioritizer.ScheduleCalibrations(context.Background(), 100*time.Millisecond))
	limiter := adaptivelimiter.NewBuilder[any]().WithMaxLimitFactor(1.5).WithQueueing(1, 5).BuildPrioritized(prioritizer)
	ranks := map[string]priority.Priority{"low": priority.Low, "": priority.Medium, "high": priority.High}

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		if tenant := r.Header.Get("Seawall-Tenant"); tenant != "" {
			ctx = priority.ContextWithUser(ctx, tenant)
		}
		permit, err := limiter.AcquirePermitWithPriority(ctx, ranks[r.Header.Get("Seawall-Priority")])
		if err != nil {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		defer permit.Record()
		next.ServeHTTP(w, r)
	})
}

// Labeled sends requests with that priority and tenant, unless they are empty.
func Labeled(base http.RoundTripper, priority, tenant string) RoundTripper {
	return func(r *http.Request) (*http.Response, error) {
		for name, value := range map[string]string{"Seawall-Priority": priority, "Seawall-Tenant": tenant} {
			if value != "" {
				r.Header.Set(name, value)
			}
		}
		return base.RoundTrip(r)
	}
}
