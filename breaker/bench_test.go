package breaker_test

import (
	"testing"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// BenchmarkPartialOutage times calls with labels while the circuit is open for one operation.
func BenchmarkPartialOutage(t *testing.B) {
	b := breaker.New("shop", breaker.Rules{Sleep: time.Hour}, nil)
	defer b.Close()
	broken := request("POST /pay/7/confirm acme")
	for range 20 {
		b.ReportContext(broken, nil, &stream.Record{Kind: stream.Failure})
	}
	for name, text := range map[string]string{"refused": "POST /pay/7/confirm acme", "served": "GET /products/7 acme"} {
		t.Run(name, func(t *testing.B) {
			t.ReportAllocs()
			for ctx := request(text); t.Loop(); {
				r := stream.Record{Kind: stream.Success}
				ticket, err := b.Admit(ctx)
				if err != nil {
					r.Kind = stream.ShortCircuited
				}
				b.ReportContext(ctx, ticket, &r)
			}
		})
	}
}
