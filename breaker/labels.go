package breaker

import (
	"context"
	"hash/maphash"
	"math/bits"
	"strings"

	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
)

// maxLevels counts the root of a tree, each label of an operation, and its end.
const maxLevels = limit.OperationLabels + 2

// labels say which parts of a tree a call belongs to. The zero value is a call with no labels.
type labels struct {
	operation label.Operation
	tenant    string

	// keys has a hash for each prefix of the operation, from the empty one, and then one for the operation
	// itself. So "GET /users" is apart from "GET /users/:id".
	keys      [maxLevels]uint64
	levels    int
	tenantKey uint64
}

// read fills in l from ctx. That may run a user's code, so no lock may be held.
func (l *labels) read(ctx context.Context, seed maphash.Seed) {
	l.operation, l.tenant = label.OperationOf(ctx), label.TenantOf(ctx)
	if l.operation == nil && l.tenant == "" {
		return
	}
	l.operation = l.operation[:min(len(l.operation), limit.OperationLabels)]
	l.levels = len(l.operation) + 2
	l.tenantKey = bits.RotateLeft64(maphash.String(seed, l.tenant), 32) | 1 // unlike the key of an equal label
	for i, text := range l.operation {
		l.keys[i+1] = bits.RotateLeft64(l.keys[i], 7) ^ maphash.String(seed, text)
	}
	if l.keys[l.levels-1] = ^l.keys[l.levels-2]; l.operation != nil && len(l.operation) == 0 {
		l.levels = 1
	}
}

// isRoot reports whether the operation is empty, which means that all others depend on it, as on connecting.
func (l *labels) isRoot() bool { return l.levels == 1 }

// ownKey is the key of the tenant's calls at a level.
func (l *labels) ownKey(level int) uint64 { return bits.RotateLeft64(l.keys[level], 7) + l.tenantKey }

// name writes the operations at a level, as in "GET /search/*". It is empty for all of them.
func (l *labels) name(level int) string {
	switch {
	case level == l.levels-1:
		return l.operation.String()
	case level == 0 || len(l.operation) == 0:
		return ""
	case strings.HasPrefix(l.operation[len(l.operation)-1], "/"):
		return append(l.operation[:level:level], "/*").String()
	default:
		return append(l.operation[:level:level], "*").String()
	}
}
