package seawallgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallgrpc"
)

func Example() {
	eng := seawall.New(&seawall.Options{Defaults: seawall.Config{MinCalls: 2}})
	defer eng.Close()

	in, err := seawallgrpc.NewServer(eng, nil)
	check(err)
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(in.Unary), grpc.ChainStreamInterceptor(in.Stream))
	healthpb.RegisterHealthServer(server, health.NewServer())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go func() { check(server.Serve(listener)) }()

	out, err := seawallgrpc.NewClient(eng, nil)
	check(err)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(out.Unary), grpc.WithChainStreamInterceptor(out.Stream))
	check(err)
	defer conn.Close()

	for range 3 {
		_, err := healthpb.NewHealthClient(conn).Check(context.Background(), new(healthpb.HealthCheckRequest))
		fmt.Println(status.Code(err), "refused:", errors.Is(err, seawall.ErrOpen))
		server.Stop()
	}
	for _, cmd := range eng.Commands() {
		fmt.Println(cmd.Name(), cmd.State())
	}
	// Output:
	// OK refused: false
	// Unavailable refused: false
	// Unavailable refused: true
	// grpc-client/grpc.health.v1.Health/Check open
	// grpc-server/grpc.health.v1.Health/Check disabled
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
