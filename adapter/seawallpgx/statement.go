package seawallpgx

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/seawall-go/seawall/adapter/internal/guard"
)

// A statement is the call of a query, batch or copy, and also the caller's context as pgx gets it.
type statement struct {
	context.Context
	guard.Call
	traits
	ctx    context.Context // the call's
	tracer *tracer
	link   *link
	state  atomic.Int32
}

type traits struct {
	neverRefused bool
	step         bool // its success is not counted
	copies       bool // it sends for as long as its source has rows, so its first answer lifts the timeout for good
}

func (s *statement) Value(key any) any {
	if key == (statementKey{s.tracer}) {
		return s
	}
	return s.Context.Value(key)
}

func (t *tracer) begin(ctx context.Context, conn *pgx.Conn, sql string, is traits) context.Context {
	l := t.linkOf(conn)
	if l == nil || l.current.Load() != nil || conn.IsClosed() {
		// This is part of a statement that is already guarded, or pgx is about to fail it without asking the server.
		return context.WithValue(ctx, statementKey{t}, nil)
	}
	s := &statement{Context: ctx, tracer: t, link: l, traits: is}
	if is.neverRefused {
		s.Continue(ctx, t.cmd, guard.Statement(sql))
	} else if err := s.Begin(ctx, t.cmd, guard.Statement(sql)); err != nil {
		return refuse(ctx, statementKey{t}, err)
	}
	s.ctx = s.StreamContext()
	l.start(s)
	return s
}

func (t *tracer) end(ctx context.Context, err error) {
	s, ok := ctx.Value(statementKey{t}).(*statement)
	switch {
	case !ok || !s.link.current.CompareAndSwap(s, nil):
	case s.step:
		_ = s.EndStep(s.ctx, err)
	default:
		_ = s.End(s.ctx, err)
	}
}

func (t *tracer) TraceQueryStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	step := guard.StartsWith(data.SQL, "begin", "start", "savepoint", "rollback")
	return t.begin(ctx, conn, data.SQL, traits{neverRefused: step || guard.EndsTransaction(data.SQL), step: step})
}

func (t *tracer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	t.end(ctx, data.Err)
}

// TraceBatchStart takes a batch's first statement as its operation.
func (t *tracer) TraceBatchStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	queries, first := data.Batch.QueuedQueries, ""
	if len(queries) > 0 {
		first = queries[0].SQL
	}
	const inTransaction = 'T'
	commits := conn.PgConn().TxStatus() == inTransaction &&
		slices.ContainsFunc(queries, func(q *pgx.QueuedQuery) bool { return guard.EndsTransaction(q.SQL) })
	return t.begin(ctx, conn, first, traits{neverRefused: commits})
}

func (*tracer) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func (t *tracer) TraceBatchEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchEndData) {
	t.end(ctx, data.Err)
}

func (t *tracer) TraceCopyFromStart(ctx context.Context, conn *pgx.Conn, data pgx.TraceCopyFromStartData) context.Context {
	return t.begin(ctx, conn, "copy into "+data.TableName.Sanitize(), traits{copies: true})
}

func (t *tracer) TraceCopyFromEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceCopyFromEndData) {
	t.end(ctx, data.Err)
}

// TracePrepareStart never refuses, since a refusal in AfterConnect would cost the connection.
func (t *tracer) TracePrepareStart(ctx context.Context, conn *pgx.Conn, data pgx.TracePrepareStartData) context.Context {
	return t.begin(ctx, conn, data.SQL, traits{neverRefused: true, step: true})
}

func (t *tracer) TracePrepareEnd(ctx context.Context, _ *pgx.Conn, data pgx.TracePrepareEndData) {
	t.end(ctx, data.Err)
}
