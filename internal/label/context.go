// Package label carries a call's operation, tenant and priority in its context.
//
// They are looked up only when they matter, as when a call fails or must wait, so healthy calls do not pay for them.
package label

import (
	"context"

	"github.com/seawall-go/seawall/stream"
)

type (
	// OperationKey is the key of an [Operation]. An adapter's own context can answer this and the other keys in
	// its Value method, and so work a label out only if it is asked for.
	OperationKey struct{}
	// TenantKey is the key of a string.
	TenantKey struct{}
	// PriorityKey is the key of a [stream.Priority].
	PriorityKey struct{}
)

// OperationOf returns ctx's operation, or nil.
func OperationOf(ctx context.Context) Operation {
	operation, _ := ctx.Value(OperationKey{}).(Operation)
	return operation
}

// TenantOf returns ctx's tenant, or "".
func TenantOf(ctx context.Context) string {
	tenant, _ := ctx.Value(TenantKey{}).(string)
	return tenant
}

// PriorityOf returns ctx's priority, which by default is normal.
func PriorityOf(ctx context.Context) stream.Priority {
	priority, _ := ctx.Value(PriorityKey{}).(stream.Priority)
	return priority
}
