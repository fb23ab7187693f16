package seawallhttp_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
)

func ExampleTransport() {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer down.Close()

	eng := seawall.New(&seawall.Options{Defaults: seawall.Config{MinCalls: 2}})
	defer eng.Close()
	transport, err := seawallhttp.NewTransport(eng, nil)
	if err != nil {
		panic(err)
	}
	client := &http.Client{Transport: transport}

	for range 3 {
		resp, err := client.Get(down.URL)
		if err != nil {
			fmt.Println("circuit open:", errors.Is(err, seawall.ErrOpen))
			continue
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	// Output:
	// 502 Bad Gateway
	// 502 Bad Gateway
	// circuit open: true
}

func ExampleMiddleware() {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /users/{id}", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the database is down", http.StatusInternalServerError)
	})

	eng := seawall.New(nil)
	defer eng.Close()
	middleware, err := seawallhttp.NewMiddleware(eng, &seawallhttp.MiddlewareOptions{
		// A server's routes have no circuit unless a setting asks for one, as this does.
		Commands: seawall.KeyedConfig{Config: seawall.Config{MinCalls: 2}},
	})
	if err != nil {
		panic(err)
	}
	handler := middleware.Wrap(mux)

	for range 3 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/users/7", nil))
		fmt.Print(w.Code, " ", w.Body)
	}
	fmt.Println(eng.Command("GET /users/{id}").State())
	// Output:
	// 500 the database is down
	// 500 the database is down
	// 503 Service Unavailable: circuit open
	// open
}
