package replica

import (
	"context"
	"errors"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

func follow(ctx context.Context, _ *attempt) bool { return ctx.Err() == nil }

func interim(ctx context.Context, a *attempt, err error) {
	kind := stream.Failure
	switch {
	case err == nil:
		kind = stream.Success
	case seawall.IsBadRequest(err):
		kind = stream.BadRequest
	case errors.Is(ctx.Err(), context.Canceled):
		kind = stream.Canceled
	case ctx.Err() != nil:
		kind = stream.Timeout
	}
	a.Ended(kind, time.Since(a.start), err)
}

func endAs(call *seawall.Call, kind stream.Kind, _ time.Duration, err error) {
	if kind.Has(stream.Canceled) {
		err = seawall.BadRequest(err)
	}
	_ = call.End(err)
}
