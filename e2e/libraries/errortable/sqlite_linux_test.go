// Without this tag the driver compiles SQLite itself, which takes minutes.
//go:build libsqlite3

package errortable_test

import (
	"testing"

	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"
)

func TestSQLite(t *testing.T) {
	t.Parallel()
	_, exec := openSQL(t, "sqlite3", ":memory:")
	require.NoError(t, exec("create table users (id int primary key); insert into users values (1)"))
	answers(t, exec("insert into users values (1)"), exec("select secret"))
	_, missing := openSQL(t, "sqlite3", t.TempDir()+"/no/such/folder")
	outages(t, missing("select 1"))
}
