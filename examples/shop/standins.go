package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"
)

// A driver registers itself, as pgx's and MySQL's do.
func init() { sql.Register("standin", database{}) }

// database answers every query with one row.
type database struct{}

func (database) Open(string) (driver.Conn, error)    { return database{}, nil }
func (database) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (database) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }
func (database) Close() error                        { return nil }

func (database) QueryContext(ctx context.Context, _ string, _ []driver.NamedValue) (driver.Rows, error) {
	time.Sleep(time.Millisecond + rand.N(4*time.Millisecond))
	return new(oneRow), ctx.Err()
}

type oneRow struct{ read bool }

func (*oneRow) Columns() []string { return []string{"name"} }
func (*oneRow) Close() error      { return nil }

func (r *oneRow) Next(values []driver.Value) error {
	if r.read {
		return io.EOF
	}
	r.read, values[0] = true, "tea"
	return nil
}

func startPayments() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		time.Sleep(20*time.Millisecond + rand.N(30*time.Millisecond))
	}))
}

// playCustomers sends the shop 20 requests a second, of which a quarter are checkouts.
func playCustomers(shop string) {
	visit := func(resp *http.Response, err error) {
		if err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
	}
	for range time.Tick(200 * time.Millisecond) {
		go func() {
			for range 3 {
				visit(http.Get(fmt.Sprint(shop, "/products/", rand.IntN(100)))) //nolint:bodyclose // visit does
			}
			visit(http.Post(shop+"/checkout", "", nil)) //nolint:bodyclose // visit does
		}()
	}
}
