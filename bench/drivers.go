package main

import (
	"context"
	"database/sql"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/bench/internal/onerow"
)

// realCalls go through net/http and gRPC to servers on loopback, and through database/sql to a driver
// that answers from memory.
func realCalls() (_ []benchmark, stop func()) {
	db := sql.OpenDB(onerow.Connector())
	query := func(ctx context.Context) error {
		var n int
		return db.QueryRowContext(ctx, "SELECT 1").Scan(&n)
	}

	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	get := func(ctx context.Context) error {
		resp, err := web.Client().Do(measure.Must(http.NewRequestWithContext(ctx, http.MethodGet, web.URL, nil)))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		_, err = io.Copy(io.Discard, resp.Body)
		return err
	}

	server, listener := grpc.NewServer(), measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // the calls would fail
	conn := measure.Must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	check := func(ctx context.Context) error {
		_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
		return err
	}

	peers := []peer{timedGoBreaker(time.Second)}
	return []benchmark{
		{"queries through database/sql", 1, load{uses: query}, seawall.Config{}, peers},
		{"makes a GET through net/http", 1, load{uses: get}, seawall.Config{}, peers},
		{"makes a gRPC call", 1, load{uses: check}, seawall.Config{}, peers},
	}, func() { db.Close(); web.Close(); conn.Close(); server.Stop() }
}
