package fleet_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/fleet"
)

func Example() {
	var urls []string
	for range 3 {
		eng := seawall.New(nil)
		_ = eng.MustDefine("users", seawall.Config{}).Run(context.Background(), func(context.Context) error { return nil })
		server := httptest.NewServer(dashboard.Stream(eng))
		defer server.Close()
		defer eng.Close()
		urls = append(urls, "web="+server.URL)
	}

	hosts := fleet.New(nil) // dashboard.Handler(hosts) would serve its page
	defer hosts.Close()
	if err := hosts.SetTargets(urls...); err != nil {
		log.Print(err)
		return
	}
	for range time.Tick(10 * time.Millisecond) {
		if r := hosts.Report("web"); r.Hosts == 3 {
			fmt.Println(r.Commands[0].Name, "had", r.Commands[0].Calls, "calls")
			break
		}
	}
	// Output: users had 3 calls
}
