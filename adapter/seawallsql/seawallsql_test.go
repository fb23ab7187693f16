package seawallsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"log/slog"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallsql"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// A fake is a driver that does what its test says at each step. It has only the methods that every driver must have.
type fake struct {
	modern bool // its connections have the optional methods too
	on     map[string]func(context.Context) error
	did    map[string]int
}

func (f *fake) step(ctx context.Context, name string) error {
	if f.did[name]++; f.on[name] != nil {
		return f.on[name](ctx)
	}
	return nil
}

func (f *fake) Driver() driver.Driver { return nil }

func (f *fake) Connect(ctx context.Context) (driver.Conn, error) {
	if f.modern {
		return modernConn{oldConn{f}}, f.step(ctx, "connect")
	}
	return oldConn{f}, f.step(ctx, "connect")
}

type (
	oldConn    struct{ *fake }
	modernConn struct{ oldConn }
	fakeStmt   struct{ *fake }
	fakeRows   struct{ *fake }
	fakeTx     struct {
		*fake
		ctx context.Context
	}
)

var background = context.Background()

func (c oldConn) Prepare(string) (driver.Stmt, error) {
	return fakeStmt(c), c.step(background, "prepare")
}
func (c oldConn) Begin() (driver.Tx, error) { return fakeTx{c.fake, background}, nil }
func (oldConn) Close() error                { return nil }

func (c modernConn) ResetSession(ctx context.Context) error { return c.step(ctx, "reset") }

func (c modernConn) BeginTx(ctx context.Context, _ driver.TxOptions) (driver.Tx, error) {
	return fakeTx{c.fake, ctx}, c.step(ctx, "begin")
}

func (c modernConn) ExecContext(ctx context.Context, _ string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) > 0 {
		return nil, driver.ErrSkip
	}
	return driver.ResultNoRows, c.step(ctx, "exec")
}

func (fakeStmt) Close() error                                { return nil }
func (fakeStmt) NumInput() int                               { return -1 }
func (s fakeStmt) Query([]driver.Value) (driver.Rows, error) { return fakeRows(s), nil }

func (s fakeStmt) Exec([]driver.Value) (driver.Result, error) {
	return driver.ResultNoRows, s.step(background, "exec")
}

func (fakeRows) Columns() []string           { return []string{"n"} }
func (fakeRows) Close() error                { return nil }
func (r fakeRows) Next([]driver.Value) error { return r.step(background, "next") }

func (t fakeTx) Commit() error   { return t.step(t.ctx, "commit") }
func (t fakeTx) Rollback() error { return t.step(t.ctx, "rollback") }

func fails(err error) func(context.Context) error { return func(context.Context) error { return err } }

// hangs gives the error after which database/sql repeats a statement.
func hangs(ctx context.Context) error {
	<-ctx.Done()
	return driver.ErrBadConn
}

type rig struct {
	*testing.T
	*fake
	cmd *seawall.Command
	db  *sql.DB
}

func withDB(t *testing.T, modern bool, config seawall.Config, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
		defer eng.Close()
		r := rig{T: t, fake: &fake{modern, map[string]func(context.Context) error{}, map[string]int{}}, cmd: eng.MustDefine("db", config)}
		r.db = sql.OpenDB(seawallsql.Guard(r.cmd, r.fake))
		defer r.db.Close()
		test(r)
		assert.Zero(t, r.cmd.Snapshot().Load, "a call was left open")
	})
}

func (r rig) exec(args ...any) error {
	_, err := r.db.ExecContext(r.Context(), "update t", args...)
	return err
}

func (r rig) total(kind stream.Kind) int { return int(r.cmd.Snapshot().Total.Of(kind)) }

func TestEachStepThatHangsEndsAtTheTimeoutAndIsNotRepeated(t *testing.T) {
	for _, step := range []string{"connect", "reset", "begin", "exec", "commit"} {
		withDB(t, true, seawall.Config{}, func(r rig) {
			if step != "connect" {
				require.NoError(r.T, r.exec())
			}
			clear(r.did)
			r.on[step] = hangs
			start := time.Now()
			tx, err := r.db.BeginTx(r.Context(), nil)
			if err == nil {
				_, err = tx.ExecContext(r.Context(), "update t")
				err = errors.Join(err, tx.Commit())
			}
			require.ErrorIs(r.T, err, seawall.ErrTimeout, step)
			require.NotErrorIs(r.T, err, driver.ErrBadConn, step)
			assert.Equal(r.T, []any{time.Second, 1, 1}, []any{time.Since(start), r.did[step], r.total(stream.Timeout)}, step)
			clear(r.on)
			require.NoError(r.T, r.exec(), step)
		})
	}
}

func TestSkippedStatementIsOneCall(t *testing.T) {
	withDB(t, true, seawall.Config{Rate: 1, Burst: 11}, func(r rig) { // connecting takes one
		for range 10 {
			require.NoError(r.T, r.exec(1))
		}
		require.ErrorIs(r.T, r.exec(1), seawall.ErrLimited)
		assert.Equal(r.T, []int{10, 0}, []int{r.total(stream.Success), r.total(stream.BadRequest)})
	})
	withDB(t, true, seawall.Config{}, func(r rig) {
		require.ErrorContains(r.T, r.exec(sql.Named("a", 1)), "Named Parameters")
	})
}

func TestConnectionsThatDiedWhileIdleAreNoOutage(t *testing.T) {
	withDB(t, true, seawall.Config{}, func(r rig) {
		for range 30 {
			require.NoError(r.T, r.exec())
			r.on["exec"] = func(context.Context) error {
				delete(r.on, "exec")
				return driver.ErrBadConn
			}
		}
		assert.Zero(r.T, r.total(stream.Failure))
	})
}

func TestOnlyAnOutageOpensTheCircuit(t *testing.T) {
	errOdd := errors.New("odd")
	for _, c := range []struct {
		step string
		err  error
		want breaker.State
	}{
		{"exec", errOdd, breaker.Closed}, {"exec", syscall.ECONNRESET, breaker.Open}, {"exec", driver.ErrBadConn, breaker.Open},
		{"connect", errOdd, breaker.Open}, {"connect", syscall.EMFILE, breaker.Closed},
	} {
		for _, modern := range []bool{false, true} {
			withDB(t, modern, seawall.Config{}, func(r rig) {
				r.on[c.step] = fails(c.err)
				require.Equal(r.T, c.err, r.exec())
				for range 20 {
					require.Error(r.T, r.exec())
				}
				assert.Equal(r.T, c.want, r.cmd.State(), "%+v", c)
			})
		}
	}
}

func TestClassifyOverrulesTheGuard(t *testing.T) {
	withDB(t, true, seawall.Config{Classify: func(error) stream.Kind { return stream.Failure }}, func(r rig) {
		r.on["exec"] = fails(errors.New("odd"))
		require.Error(r.T, r.exec())
		assert.Equal(r.T, 1, r.total(stream.Failure))
	})
}

// pgx's driver calls the Value method of each argument itself, and so passes on the user's panics.
func TestAPanicInTheDriverHoldsNoSlot(t *testing.T) {
	for step, modern := range map[string]bool{"prepare": false, "exec": true, "begin": true, "commit": true} {
		withDB(t, modern, seawall.Config{MaxConcurrent: 1}, func(r rig) {
			r.on[step] = func(context.Context) error { panic("a nil argument") }
			require.Panics(r.T, func() {
				_ = r.exec()
				tx, _ := r.db.BeginTx(r.Context(), nil)
				_ = tx.Commit()
			}, step)
			clear(r.on)
			require.NoError(r.T, r.exec())
			time.Sleep(time.Minute)
			assert.Zero(r.T, r.total(stream.Timeout))
		})
	}
}

func TestRowsThatBreakAreAFailure(t *testing.T) {
	withDB(t, false, seawall.Config{}, func(r rig) {
		rows, err := r.db.QueryContext(r.Context(), "select n")
		require.NoError(r.T, err)
		time.Sleep(time.Hour)
		require.True(r.T, rows.Next())
		r.on["next"] = fails(io.ErrUnexpectedEOF)
		require.False(r.T, rows.Next())
		require.Equal(r.T, io.ErrUnexpectedEOF, rows.Err())
		assert.Equal(r.T, []int{0, 1}, []int{r.total(stream.Success), r.total(stream.Broken)})
	})
}

func TestConnectionHasOnlyTheDriversOwnAbilities(t *testing.T) {
	for _, modern := range []bool{false, true} {
		withDB(t, modern, seawall.Config{}, func(r rig) {
			conn, err := r.db.Conn(r.Context())
			require.NoError(r.T, err)
			defer conn.Close()
			require.NoError(r.T, conn.Raw(func(raw any) error {
				_, resets := raw.(driver.SessionResetter)
				_, execs := raw.(driver.ExecerContext)
				_, validates := raw.(driver.Validator)
				_, unwrapped := seawallsql.Unwrap(raw).(modernConn)
				assert.Equal(r.T, []bool{modern, modern, false, modern}, []bool{resets, execs, validates, unwrapped})
				return nil
			}))
			if !modern {
				_, err = conn.BeginTx(r.Context(), &sql.TxOptions{ReadOnly: true})
				require.ErrorContains(r.T, err, "does not support read-only")
			}
		})
	}
}
