// Command shop is the program of docs/guide.md. From the root of the repository:
//
//	go run ./examples/shop
//
// It needs no other server: standins.go plays its database, its payment provider and its customers.
package main

import (
	"crypto/rand"
	"database/sql"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/adapter/seawallsql"
	"github.com/seawall-go/seawall/dashboard"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the shop's `address`")
	admin := flag.String("admin", "127.0.0.1:7979", "the dashboard's `address`")
	flag.Parse()

	eng := seawall.New(nil)
	handler, err := newShop(eng, startPayments().URL)
	if err != nil {
		log.Fatal(err)
	}

	token := rand.Text()
	page := dashboard.HandlerWithControls(eng, dashboard.Controls{Token: token})
	fmt.Printf("the shop:      http://%s/products/7\nthe dashboard: http://%s\nits token:     %s\n", *address, *admin, token)
	go serve(*admin, page)
	go playCustomers("http://" + *address)
	serve(*address, handler)
}

func serve(address string, handler http.Handler) {
	server := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

type shop struct {
	db       *sql.DB
	client   *http.Client
	payments string // a URL
}

func newShop(eng *seawall.Engine, payments string) (http.Handler, error) {
	transport, err := seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{
		Name: func(*http.Request) string { return "payments" }, // by default, each host is a command
	})
	if err != nil {
		return nil, err
	}
	db, err := seawallsql.Open(eng.MustDefine("database", seawall.Config{Policy: seawall.Adaptive}), "standin", "")
	if err != nil {
		return nil, err
	}
	middleware, err := seawallhttp.NewMiddleware(eng, &seawallhttp.MiddlewareOptions{
		Commands: seawall.KeyedConfig{Config: seawall.Config{Policy: seawall.Adaptive}},
	})
	if err != nil {
		return nil, err
	}

	s := shop{db: db, client: &http.Client{Transport: transport}, payments: payments}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /products/{id}", s.product)
	mux.HandleFunc("POST /checkout", s.checkout)
	return prioritize(middleware.Wrap(mux)), nil
}

// prioritize goes outside the middleware, which needs to know the priority before it admits a request.
func prioritize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/checkout" {
			r = r.WithContext(seawall.WithPriority(r.Context(), seawall.PriorityHigh))
		}
		next.ServeHTTP(w, r)
	})
}

func (s shop) product(w http.ResponseWriter, r *http.Request) {
	var name string
	err := s.db.QueryRowContext(r.Context(), "select name from products where id = $1", r.PathValue("id")).Scan(&name)
	if err != nil {
		seawallhttp.WriteError(w, err)
		return
	}
	fmt.Fprintln(w, name)
}

func (s shop) checkout(w http.ResponseWriter, r *http.Request) {
	req, err := http.NewRequestWithContext(r.Context(), http.MethodPost, s.payments+"/charges", nil)
	if err != nil {
		seawallhttp.WriteError(w, err)
		return
	}
	resp, err := s.client.Do(req)
	if err != nil {
		seawallhttp.WriteError(w, err)
		return
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		http.Error(w, "the payment failed", http.StatusBadGateway)
		return
	}
	fmt.Fprintln(w, "paid")
}
