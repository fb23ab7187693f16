package fleet_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
)

type willingStore struct{}

func (willingStore) Overrides(context.Context) ([]seawall.Override, error) { return nil, nil }

func (willingStore) Update(context.Context, string, func(seawall.Overrides) seawall.Overrides) error {
	return nil
}

func TestAForceThatOnlyHystrixHostsCouldObeyIsRefused(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		controls := dashboard.HandlerWithControls(w.Fleet, dashboard.Controls{Store: willingStore{}, Authorize: func(*http.Request) bool { return true }})
		force := func() int {
			w.wait(2 * time.Second)
			answer := httptest.NewRecorder()
			controls.ServeHTTP(answer, httptest.NewRequest(http.MethodPut, "/overrides/pay", strings.NewReader("mode: forced_open")))
			return answer.Code
		}
		w.replay("java", func() string { return hystrixEvent(fields{"name": "pay"}) })
		w.read("java/hystrix.stream")
		assert.Equal(t, http.StatusConflict, force())
		w.instance("go")
		w.read("java/hystrix.stream", "go")
		assert.Equal(t, http.StatusOK, force())
	})
}
