package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
)

func ExampleHandler() {
	eng := seawall.New(nil)
	defer eng.Close()

	mux := http.NewServeMux()
	mux.Handle("/debug/seawall/", dashboard.Handler(eng))

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/seawall/", nil))
	fmt.Println(response.Code, response.Header().Get("Content-Type"))
	// Output: 200 text/html; charset=utf-8
}
