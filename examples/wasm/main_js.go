package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"syscall/js"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/breaker"
)

// main runs in the browser, where net/http sends requests with fetch.
func main() {
	eng := seawall.New(nil)
	api := eng.MustDefine("api", seawall.Config{Timeout: 2 * time.Second, Streak: 3, Sleep: 3 * time.Second})
	transport, err := seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{Command: api})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: transport}

	show := func(t breaker.Transition) { element("state").Set("textContent", t.To.String()) }
	if _, err := api.Transitions().Subscribe(context.Background(), "page", show); err != nil {
		log.Fatal(err)
	}
	for _, id := range []string{"works", "fails", "hangs"} {
		element(id).Set("onclick", js.FuncOf(func(js.Value, []js.Value) any {
			// A callback must not block, or the browser could never deliver the response.
			go func() { element("log").Call("prepend", get(client, "/api/"+id)+"\n") }()
			return nil
		}))
	}
	show(breaker.Transition{To: api.State()})
	select {}
}

func get(client *http.Client, url string) string {
	resp, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s: %s", resp.Status, body)
}

func element(id string) js.Value { return js.Global().Get("document").Call("getElementById", id) }
