package seawallprom_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallprom"
)

func ExampleHandler() {
	eng := seawall.New(nil)
	defer eng.Close()
	_ = eng.MustDefine("users", seawall.Config{}).Run(context.Background(), func(context.Context) error { return nil })

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", seawallprom.Handler(eng))

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(response.Body.String()) {
		if strings.Contains(line, `outcome="success"`) {
			fmt.Print(line)
		}
	}
	// Output: seawall_command_calls_total{command="users",outcome="success"} 1
}

func ExampleNewCollector() {
	eng := seawall.New(nil)
	defer eng.Close()
	eng.MustDefine("users", seawall.Config{})

	registry := prometheus.NewRegistry()
	registry.MustRegister(seawallprom.NewCollector(eng))

	families, err := registry.Gather()
	fmt.Println(families[0].GetName(), err)
	// Output: seawall_breaker_partly_open <nil>
}
