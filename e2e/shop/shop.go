// Package shop is a small service written from the manual's recipes, on default settings. Its tests break
// a real PostgreSQL and a real Redis under it.
package shop

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/adapter/seawallpgx"
	"github.com/seawall-go/seawall/adapter/seawallredis"
	"github.com/seawall-go/seawall/adapter/seawallsql"
)

// Schema makes the shop's tables. An order's reference is not unique, so that one written twice would show.
const Schema = `
create table products (id text primary key, name text not null, sold int not null default 0);
create table orders (reference text not null, product text not null references products);`

// Shop is the service. It reaches one database through two drivers, to try both.
type Shop struct {
	http.Handler
	products *pgxpool.Pool
	orders   *sql.DB
	cache    *redis.Client
}

// Open connects the shop to its stores. It defines the commands "postgres" and "redis" in eng.
func Open(ctx context.Context, eng *seawall.Engine, databaseURL, redisAddress string) (*Shop, error) {
	s, postgres := new(Shop), eng.MustDefine("postgres", seawall.Config{})
	config, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		return nil, err
	}
	seawallpgx.Guard(postgres, config)
	if s.products, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, err
	}
	if s.orders, err = seawallsql.Open(postgres, "pgx", databaseURL); err != nil {
		return nil, err
	}
	s.orders.SetMaxOpenConns(20)
	s.cache = redis.NewClient(&redis.Options{Addr: redisAddress})
	seawallredis.Guard(eng.MustDefine("redis", seawall.Config{}), s.cache)

	middleware, err := seawallhttp.NewMiddleware(eng, nil)
	if err != nil {
		return nil, err
	}
	router := chi.NewRouter()
	router.Use(middleware.Wrap)
	router.Get("/healthz", func(http.ResponseWriter, *http.Request) {})
	router.Get("/products/{id}", s.getProduct)
	router.Post("/products/{id}/orders", s.postOrder)
	router.Get("/orders", s.getOrders)
	s.Handler = router
	return s, nil
}

// Close closes the shop's connections.
func (s *Shop) Close() error {
	s.products.Close()
	return errors.Join(s.orders.Close(), s.cache.Close())
}

// A Product is what its page shows.
type Product struct {
	Name string
	// Sold is -1 while the database is down.
	Sold int
}

func (s *Shop) getProduct(w http.ResponseWriter, r *http.Request) {
	ctx, id := r.Context(), chi.URLParam(r, "id")
	name, err := s.name(ctx, id)
	if err != nil {
		fail(w, err)
		return
	}
	var sold int
	if s.products.QueryRow(ctx, "select sold from products where id = $1", id).Scan(&sold) != nil {
		sold = -1
	}
	_ = json.NewEncoder(w).Encode(Product{name, sold}) // it fails only if the client has left
}

// name needs only one of the cache and the database.
func (s *Shop) name(ctx context.Context, id string) (string, error) {
	name, cacheErr := s.cache.Get(ctx, id).Result()
	if cacheErr == nil {
		return name, nil
	}
	err := s.products.QueryRow(ctx, "select name from products where id = $1", id).Scan(&name)
	if err == nil && errors.Is(cacheErr, redis.Nil) {
		s.cache.Set(ctx, id, name, time.Hour)
	}
	return name, err
}

func (s *Shop) postOrder(w http.ResponseWriter, r *http.Request) {
	if err := s.order(r.Context(), chi.URLParam(r, "id"), r.FormValue("reference")); err != nil {
		fail(w, err)
		return
	}
	w.WriteHeader(http.StatusCreated)
}

func (s *Shop) order(ctx context.Context, id, reference string) error {
	tx, err := s.orders.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	if _, err := tx.ExecContext(ctx, "insert into orders values ($1, $2)", reference, id); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "update products set sold = sold + 1 where id = $1", id); err != nil {
		return err
	}
	return tx.Commit()
}

func (s *Shop) getOrders(w http.ResponseWriter, r *http.Request) {
	rows, err := s.orders.QueryContext(r.Context(), "select reference from orders")
	if err != nil {
		fail(w, err)
		return
	}
	defer rows.Close()
	var references []string
	for err == nil && rows.Next() {
		var reference string
		err = rows.Scan(&reference)
		references = append(references, reference)
	}
	if err := errors.Join(err, rows.Err()); err != nil {
		fail(w, err)
		return
	}
	_ = json.NewEncoder(w).Encode(references) // it fails only if the client has left
}

// fail answers 503 if nothing was written, and 500 if a write may have happened.
func fail(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		w.WriteHeader(http.StatusNotFound)
	case errors.Is(err, seawall.ErrOpen), errors.Is(err, seawall.ErrRejected):
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		w.WriteHeader(http.StatusInternalServerError)
	}
}
