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
)

// Schema makes the shop's tables. An order's reference is not unique, so that one written twice would show.
const Schema = `
create table products (id text primary key, name text not null, sold int not null default 0);
create table orders (reference text not null, product text not null references products);`

// Stores are the shop's dependencies. It reaches one database through two drivers, to try both.
type Stores struct {
	Products *pgxpool.Pool
	Orders   *sql.DB
	Cache    *redis.Client
}

type shop struct {
	Stores
	postgres, redis *seawall.Command
}

// New returns the shop's handler. It defines the commands "postgres" and "redis" in eng.
func New(eng *seawall.Engine, stores Stores) (http.Handler, error) {
	s := &shop{stores, eng.MustDefine("postgres", seawall.Config{}), eng.MustDefine("redis", seawall.Config{})}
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
	return router, nil
}

// A Product is what its page shows.
type Product struct {
	Name string
	// Sold is -1 while the database is down.
	Sold int
}

func (s *shop) getProduct(w http.ResponseWriter, r *http.Request) {
	ctx, id := r.Context(), chi.URLParam(r, "id")
	name, err := s.name(ctx, id)
	if err != nil {
		fail(w, err)
		return
	}
	sold, err := seawall.Do(ctx, s.postgres, func(ctx context.Context) (sold int, err error) {
		err = s.Products.QueryRow(ctx, "select sold from products where id = $1", id).Scan(&sold)
		return sold, err
	}, seawall.FallbackValue(-1))
	if err != nil {
		fail(w, err)
		return
	}
	_ = json.NewEncoder(w).Encode(Product{name, sold}) // it fails only if the client has left
}

// name needs only one of the cache and the database.
func (s *shop) name(ctx context.Context, id string) (string, error) {
	name, cacheErr := seawall.Do(ctx, s.redis, func(ctx context.Context) (string, error) {
		return s.Cache.Get(ctx, id).Result()
	})
	if cacheErr == nil {
		return name, nil
	}
	name, err := seawall.Do(ctx, s.postgres, func(ctx context.Context) (name string, err error) {
		err = s.Products.QueryRow(ctx, "select name from products where id = $1", id).Scan(&name)
		return name, err
	})
	if err == nil && errors.Is(cacheErr, redis.Nil) {
		_ = s.redis.Run(ctx, func(ctx context.Context) error { return s.Cache.Set(ctx, id, name, time.Hour).Err() })
	}
	return name, err
}

func (s *shop) postOrder(w http.ResponseWriter, r *http.Request) {
	id, reference := chi.URLParam(r, "id"), r.FormValue("reference")
	err := s.postgres.RunOnce(r.Context(), func(ctx context.Context) error {
		tx, err := s.Orders.BeginTx(ctx, nil)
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
	})
	if err != nil {
		fail(w, err)
		return
	}
	w.WriteHeader(http.StatusCreated)
}

func (s *shop) getOrders(w http.ResponseWriter, r *http.Request) {
	rows, err := seawall.Do(r.Context(), s.postgres, func(ctx context.Context) (*sql.Rows, error) {
		return s.Orders.QueryContext(ctx, "select reference from orders")
	})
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

// fail answers 503 if the database was not asked, and 500 if a write may have happened.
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
