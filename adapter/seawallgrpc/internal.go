package seawallgrpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/inbound"
)

// These are package hop's headers, as metadata. The timeout is gRPC's own.
const (
	priorityKey = "seawall-priority"
	tenantKey   = "seawall-tenant"
	adaptiveKey = "seawall-adaptive"
	shedKey     = "seawall-shed"
	retriedKey  = "seawall-retried"
	// pushbackKey with a negative value also stops the retries of gRPC itself.
	pushbackKey = "grpc-retry-pushback-ms"
)

// withHopMetadata tells an internal server about the call. Any such metadata that ctx already has is dropped,
// since a gateway may have copied it from a stranger, or be about to pass it to one.
func withHopMetadata(ctx context.Context, internal bool) context.Context {
	var want hop.Headers
	if internal {
		want = hop.Outgoing(ctx, time.Time{})
	}
	md, _ := metadata.FromOutgoingContext(ctx) // a copy
	if want == (hop.Headers{}) && md[priorityKey] == nil && md[tenantKey] == nil {
		return ctx
	}
	if md == nil {
		md = metadata.MD{}
	}
	for key, value := range map[string]string{priorityKey: want.Priority, tenantKey: want.Tenant} {
		if delete(md, key); value != "" {
			md[key] = []string{value}
		}
	}
	return metadata.NewOutgoingContext(ctx, md)
}

func incoming(ctx context.Context, internal bool) (h hop.Headers) {
	h.Priority = hop.First(metadata.ValueFromIncomingContext(ctx, priorityKey))
	if internal {
		h.Tenant = hop.First(metadata.ValueFromIncomingContext(ctx, tenantKey))
	}
	return h
}

// readNotes marks the error of a call to an internal server with what its trailer says.
func readNotes(ctx context.Context, cmd *seawall.Command, trailer metadata.MD, err error) error {
	switch {
	case err == nil:
		return nil
	case trailer[shedKey] != nil:
		return hop.AsShed(cmd.Name(), err)
	case trailer[retriedKey] != nil:
		hop.NoteRetried(ctx)
		return seawall.Permanent(err)
	default:
		return err
	}
}

// writeNotes tells the caller why its call has failed with err, and returns the error to end that call with.
func writeNotes(ctx context.Context, cmd *seawall.Command, request *hop.Request, err error) error {
	if err == nil || seawall.IsBadRequest(err) && status.Code(err) != codes.ResourceExhausted {
		return err
	}
	switch shed, retried := request.Notes(); {
	case shed || inbound.IsShed(err):
		_ = grpc.SetTrailer(ctx, metadata.Pairs(shedKey, "1")) // it fails only if the caller has gone
		return hop.AsShed(cmd.Name(), err)
	case retried:
		_ = grpc.SetTrailer(ctx, metadata.Pairs(retriedKey, "1", pushbackKey, "-1"))
	}
	return err
}

// refuse answers a call that a server's command has not admitted.
func refuse(ctx context.Context, err error) error {
	if inbound.IsShed(err) {
		_ = grpc.SetTrailer(ctx, metadata.Pairs(shedKey, "1"))
	}
	return asStatus(err)
}
