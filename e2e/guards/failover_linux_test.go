package guards_test

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/e2e/internal/servers"
)

// The driver waits for the first host for longer than the command's timeout, and only then tries the second.
func TestGuardsFailOverFromAHostThatIsSilent(t *testing.T) {
	t.Parallel()
	server := servers.Postgres(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0") // and never accepts
	require.NoError(t, err)
	defer silent.Close()
	dsn := strings.Replace(server.DSN, "@", "@"+silent.Addr().String()+",", 1) + "&connect_timeout=2"

	viaPgx, viaSQL := newCommand(t, brief), newCommand(t, brief)
	pool, db := openPool(t, viaPgx, dsn), openSQL(t, viaSQL, "pgx", dsn)
	each([]user{
		{"pgx", viaPgx, func(ctx context.Context) error { return pool.QueryRow(ctx, "select 1").Scan(new(int)) }},
		{"sql", viaSQL, func(ctx context.Context) error { return db.QueryRowContext(ctx, "select 1").Scan(new(int)) }},
	}, func(u user) { u.awaitHealth(t) })
}
