// Package seawallpgx guards a pgx pool.
//
//	config, err := pgxpool.ParseConfig(os.Getenv("DATABASE_URL"))
//	seawallpgx.Guard(cmd, config)
//	pool, err := pgxpool.NewWithConfig(ctx, config)
//
// Each query, batch or copy is one call of the command, and is never retried or hedged. Only an outage counts
// against the database. The timeout ends when the answer begins to arrive, and does not cover the wait for a
// connection while the database answers others. A commit or a rollback is never refused.
package seawallpgx

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/internal/guard"
)

// Guard has cmd guard the pools that are made from config. Call it after setting config's Tracer, ShouldPing and
// BuildFrontend, which it wraps and which go on working.
func Guard(cmd *seawall.Command, config *pgxpool.Config) {
	t := &tracer{cmd: cmd, buildFrontend: config.ConnConfig.BuildFrontend, shouldPing: config.ShouldPing}
	t.linkKey = fmt.Sprintf("seawall %p", t)
	if t.shouldPing == nil {
		t.shouldPing = func(_ context.Context, params pgxpool.ShouldPingParams) bool {
			return params.IdleDuration > time.Second // pgxpool's default
		}
	}
	config.ShouldPing = t.timePing
	if other := config.ConnConfig.Tracer; other != nil {
		config.ConnConfig.Tracer = multitracer.New(other, t)
	} else {
		config.ConnConfig.Tracer = t
	}
}

// A tracer is the guard. pgx goes on with the context that a tracer returns, so that is how it refuses and times calls.
type tracer struct {
	cmd           *seawall.Command
	linkKey       string // in each connection's CustomData
	buildFrontend pgconn.BuildFrontendFunc
	shouldPing    func(context.Context, pgxpool.ShouldPingParams) bool
	connects      guard.Connects
}

// The keys under which the end of each traced step finds what its start made.
type (
	acquireKey   struct{ *tracer }
	connectKey   struct{ *tracer }
	statementKey struct{ *tracer }
)

// A refused is a context that has ended with a refusal, which pgx passes on to its caller.
type refused struct {
	context.Context
	err error
}

// refuse also hides any outer step that ctx has under key.
func refuse(ctx context.Context, key any, err error) context.Context {
	if ctx = context.WithValue(ctx, key, nil); ctx.Err() != nil {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	cancel(err)
	return refused{ctx, err}
}

func (r refused) Err() error { return r.err }
