// Command ent prints what each of ent's errors counts as. TestEnt generates its client.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"
	_ "modernc.org/sqlite"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/e2e/libraries/errortable/testdata/ent/store"
	"github.com/seawall-go/seawall/stream"
)

func main() {
	db, err := sql.Open("sqlite", "file::memory:?_pragma=foreign_keys(1)")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	ctx, client := context.Background(), store.NewClient(store.Driver(entsql.OpenDB(dialect.SQLite, db)))
	if err := client.Schema.Create(ctx); err != nil {
		log.Fatal(err)
	}
	client.User.Create().SetName("a").ExecX(ctx)
	client.User.Create().SetName("b").ExecX(ctx)

	eng := seawall.New(nil)
	defer eng.Close()
	eng.Hook(func(_ context.Context, e stream.Event) { fmt.Printf("%s: %v\n", e.Command, e.Kind&stream.Outcomes) })
	report := func(name string, err error) {
		if err == nil {
			log.Fatal(name, " gave no error")
		}
		_ = eng.MustDefine(name, seawall.Config{}).Run(ctx, func(context.Context) error { return err })
	}
	_, err = client.User.Get(ctx, 99)
	report("no such user", err)
	_, err = client.User.Query().Only(ctx)
	report("two users", err)
	report("no name", client.User.Create().Exec(ctx))
	report("the same name", client.User.Create().SetName("a").Exec(ctx))
}
