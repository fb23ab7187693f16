package dashboard_test

import (
	"bufio"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
)

func ExampleHystrixStream() {
	eng := seawall.New(nil)
	defer eng.Close()
	eng.MustDefine("users", seawall.Config{Group: "shop"})

	mux := http.NewServeMux()
	mux.Handle("GET /hystrix.stream", dashboard.HystrixStream(eng))
	server := httptest.NewServer(mux)
	defer server.Close()

	response, err := http.Get(server.URL + "/hystrix.stream")
	if err != nil {
		log.Print(err)
		return
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if start, _, ok := strings.Cut(lines.Text(), `,"currentTime"`); ok {
			fmt.Println(start)
			break
		}
	}
	// Output: data: {"type":"HystrixCommand","name":"users","group":"shop"
}
