package seawallotel_test

import (
	"context"
	"errors"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallotel"
)

func ExampleMarkSpans() {
	eng := seawall.New(nil)
	defer eng.Close()
	defer seawallotel.MarkSpans(eng)()
	prices := eng.MustDefine("prices", seawall.Config{})

	spans := tracetest.NewSpanRecorder()
	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("shop").Start(context.Background(), "checkout")
	_, _ = seawall.Do(ctx, prices, func(context.Context) (int, error) { return 0, errors.New("down") }, seawall.FallbackValue(100))
	span.End()

	for _, event := range spans.Ended()[0].Events() {
		fmt.Println(event.Name, event.Attributes[0].Value.AsString(), event.Attributes[1].Value.AsString())
	}
	// Output:
	// seawall.attempt prices failure
	// seawall.fallback prices success
}
