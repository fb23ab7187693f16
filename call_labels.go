package seawall

import (
	"context"
	"slices"

	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

// A Priority says how much a call matters when a limit has no room for all.
type Priority = stream.Priority

// The priorities, from the first to be refused to the last. The default is PriorityNormal.
const (
	PriorityLow      = stream.PriorityLow
	PriorityNormal   = stream.PriorityNormal
	PriorityHigh     = stream.PriorityHigh
	PriorityCritical = stream.PriorityCritical
)

// WithPriority returns a context whose calls have that priority.
func WithPriority(ctx context.Context, priority Priority) context.Context {
	return context.WithValue(ctx, label.PriorityKey{}, min(max(priority, PriorityLow), PriorityCritical))
}

// WithTenant returns a context whose calls are made for that tenant, such as a customer or an account. The
// name can show on the dashboard and in logs, so it must not be a secret.
func WithTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, label.TenantKey{}, tenant)
}

// WithOperation returns a context whose calls do that operation. It is a short path from the general to the
// particular, such as "orders", "search". It can show on the dashboard and in logs, so it must not hold users' data.
func WithOperation(ctx context.Context, path ...string) context.Context {
	return context.WithValue(ctx, label.OperationKey{}, label.Operation(slices.Clone(path)))
}
