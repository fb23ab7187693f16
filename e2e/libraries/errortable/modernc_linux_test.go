package errortable_test

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallsql"
	"github.com/seawall-go/seawall/stream"
)

func TestModerncSQLite(t *testing.T) {
	t.Parallel()
	path := t.TempDir() + "/shop.db"
	db, exec := openSQL(t, "sqlite", path)
	require.NoError(t, exec("create table users (id int primary key); insert into users values (1)"))
	answers(t, exec("insert into users values (1)"), exec("select secret"), db.QueryRow("select 1 where false").Scan(new(int)))

	require.NoError(t, os.WriteFile(path+".txt", []byte("This is only some text."), 0o600))
	_, missing := openSQL(t, "sqlite", path+"/no/such/folder")
	_, damaged := openSQL(t, "sqlite", path+".txt")
	_, readOnly := openSQL(t, "sqlite", "file:"+path+"?mode=ro")
	outages(t, missing("select 1"), damaged("select * from users"), readOnly("insert into users values (2)"))
}

func TestAModerncStatementThatIsInterruptedAtTheTimeoutGivesErrTimeout(t *testing.T) {
	t.Parallel()
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	defer eng.Close()
	cmd := eng.MustDefine("sqlite", seawall.Config{Timeout: 500 * time.Millisecond})
	db, err := seawallsql.Open(cmd, "sqlite", ":memory:")
	require.NoError(t, err)
	defer db.Close()
	const endless = "with recursive n(i) as (select 1 union all select i+1 from n) select max(i) from n"
	require.ErrorIs(t, errOf(db.ExecContext(t.Context(), endless)), seawall.ErrTimeout)
	require.ErrorIs(t, db.QueryRowContext(t.Context(), endless).Scan(new(int)), seawall.ErrTimeout)
	assert.EqualValues(t, 2, cmd.Snapshot().Total.Of(stream.Timeout))
}
