package shop_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/e2e/internal/servers"
	"github.com/seawall-go/seawall/e2e/shop"
)

const (
	products       = 5
	patience, poll = servers.Patience, servers.Poll
)

func TestMain(m *testing.M) {
	servers.Quiet()
	m.Run()
}

func TestTheShopOutlastsEachDependencyInTurn(t *testing.T) {
	for name, fault := range map[string]struct{ begin, end func(*servers.Server) }{
		"killed":  {(*servers.Server).Kill, (*servers.Server).Start},
		"stopped": {(*servers.Server).Freeze, (*servers.Server).Thaw},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := openShop(t)
			stop := s.sendCustomers()
			defer stop()
			s.awaitHealth()
			for _, broken := range []string{"postgres", "redis"} {
				s.outlast(broken, fault.begin, fault.end)
			}
			stop()
			s.checkOrders()
		})
	}
}

// outlast breaks one dependency until its circuit has opened, and waits for everything to recover.
func (s *rig) outlast(broken string, begin, end func(*servers.Server)) {
	t, before := s.t, s.trips()
	func() {
		begin(s.servers[broken])
		defer end(s.servers[broken])
		s.takePages()
		began := time.Now()
		require.Eventually(t, func() bool { return s.eng.Command(broken).State() == breaker.Open }, patience, poll, broken)
		t.Logf("%s opened after %v: %v", broken, time.Since(began).Round(time.Millisecond), s.eng.Command(broken).Snapshot().Causes)

		var got pages
		require.Eventually(t, func() bool {
			more := s.takePages()
			got = pages{got.whole + more.whole, got.degraded + more.degraded, got.failed + more.failed}
			return got.whole+got.degraded+got.failed >= 200
		}, patience, poll)
		// A busy machine can make a call to the healthy dependency miss its timeout.
		assert.LessOrEqual(t, got.failed, 10, "%s: %+v", broken, got)
		if broken == "postgres" {
			assert.Greater(t, got.degraded, 150, "%+v", got)
		} else {
			assert.Greater(t, got.whole, 150, "%+v", got)
		}
	}()
	s.awaitHealth()
	for name, trips := range s.trips() {
		assert.Equal(t, name == broken, trips > before[name], "whether %s opened while %s was broken", name, broken)
	}
}

// A rig is a running shop, and what its customers have seen.
type rig struct {
	t       *testing.T
	eng     *seawall.Engine
	servers map[string]*servers.Server
	site    *httptest.Server

	mu      sync.Mutex
	pages   pages
	orders  map[string]int // the status of each, by reference
	created int
}

type pages struct{ whole, degraded, failed int }

func openShop(t *testing.T) *rig {
	postgres, cache := servers.Postgres(t), servers.Redis(t)
	s := &rig{
		t: t, servers: map[string]*servers.Server{"postgres": postgres, "redis": cache}, orders: map[string]int{},
		eng: seawall.New(&seawall.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}),
	}
	t.Cleanup(s.eng.Close)
	postgres.Exec(t, shop.Schema, fmt.Sprintf("insert into products select i, 'product ' || i from generate_series(0, %d) i", products-1))
	handler, err := shop.Open(t.Context(), s.eng, postgres.DSN, cache.Address)
	require.NoError(t, err)
	t.Cleanup(func() { handler.Close() })
	s.site = httptest.NewServer(handler)
	t.Cleanup(s.site.Close)
	return s
}

// sendCustomers starts one every 25 ms, however slowly the earlier ones are served.
func (s *rig) sendCustomers() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for n, tick := 0, time.Tick(25*time.Millisecond); ctx.Err() == nil; n++ {
			<-tick
			running.Go(func() { s.visit(n) })
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *rig) visit(n int) {
	assert.Equal(s.t, http.StatusOK, s.ask("GET", "/healthz", nil))

	var product shop.Product
	code := s.ask("GET", fmt.Sprint("/products/", n%products), &product)
	s.mu.Lock()
	switch {
	case code != http.StatusOK:
		s.pages.failed++
	case !assert.Equal(s.t, fmt.Sprint("product ", n%products), product.Name), product.Sold < 0:
		s.pages.degraded++
	default:
		s.pages.whole++
	}
	s.mu.Unlock()

	for range 2 { // so that most lookups, in both stores, find nothing
		assert.NotEqual(s.t, http.StatusOK, s.ask("GET", "/products/none", nil))
	}

	reference := fmt.Sprint("order", n)
	code = s.ask("POST", fmt.Sprint("/products/", n%products, "/orders?reference=", reference), nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.orders[reference] = code; code == http.StatusCreated {
		s.created++
	}
}

// ask returns the status, and decodes the body of a 200 into answer unless that is nil.
func (s *rig) ask(method, path string, answer any) int {
	req, _ := http.NewRequest(method, s.site.URL+path, nil)
	resp, err := s.site.Client().Do(req)
	if !assert.NoError(s.t, err) {
		return 0
	}
	defer resp.Body.Close()
	if answer != nil && resp.StatusCode == http.StatusOK {
		assert.NoError(s.t, json.NewDecoder(resp.Body).Decode(answer))
	}
	return resp.StatusCode
}

// takePages returns the pages that have been served since it was last called.
func (s *rig) takePages() (taken pages) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken, s.pages = s.pages, pages{}
	return taken
}

// awaitHealth waits until both circuits are closed, and 40 more orders have gone through.
func (s *rig) awaitHealth() {
	since := -1
	require.Eventually(s.t, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		if since < 0 || s.eng.Command("postgres").State() != breaker.Closed || s.eng.Command("redis").State() != breaker.Closed {
			since = s.created
		}
		return s.created >= since+40
	}, patience, poll)
}

func (s *rig) trips() map[string]uint64 {
	trips := map[string]uint64{}
	for _, status := range s.eng.Statuses() {
		trips[status.Command] = status.Breaker.Entered[breaker.Open]
	}
	return trips
}

// checkOrders compares the database with what each customer was told.
func (s *rig) checkOrders() {
	t := s.t
	var stored []string
	require.Eventually(t, func() bool { return s.ask("GET", "/orders", &stored) == http.StatusOK }, patience, poll)
	rows, told := map[string]int{}, map[int]int{}
	for _, reference := range stored {
		rows[reference]++
	}
	for reference, code := range s.orders {
		told[code]++
		switch code {
		case http.StatusCreated:
			assert.Equal(t, 1, rows[reference], "%s was accepted", reference)
		case http.StatusServiceUnavailable:
			assert.Zero(t, rows[reference], "%s was refused", reference)
		default:
			assert.LessOrEqual(t, rows[reference], 1, "%s may have been written", reference)
		}
	}
	t.Logf("%d rows; orders by status: %v", len(stored), told)
	assert.NotZero(t, told[http.StatusServiceUnavailable])

	var sold int
	require.NoError(t, s.servers["postgres"].DB(t).QueryRowContext(t.Context(), "select sum(sold) from products").Scan(&sold))
	assert.Len(t, stored, sold, "each transaction is whole or absent")
}
