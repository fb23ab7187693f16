package feed_test

import (
	"context"
	"fmt"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
)

func ExampleSample() {
	eng := seawall.New(nil)
	defer eng.Close()
	users := eng.MustDefine("users", seawall.Config{})
	_ = users.Run(context.Background(), func(context.Context) error { return nil })

	for _, c := range feed.Sample(eng).Commands {
		fmt.Println(c.Name, c.State, c.Calls)
	}
	// Output: users closed 1
}
