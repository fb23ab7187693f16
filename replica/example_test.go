package replica_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/replica"
)

func Example() {
	eng := seawall.New(nil)
	defer eng.Close()
	set, err := replica.New(eng.MustDefine("orders", seawall.Config{}), "east:8080", "west:8080")
	if err != nil {
		panic(err)
	}
	defer set.Close()

	answer, err := replica.Do(context.Background(), set, func(_ context.Context, address string) (string, error) {
		if address == "east:8080" {
			return "", replica.Failover(errors.New("connection refused"))
		}
		return "served by " + address, nil
	})
	fmt.Println(answer, err)
	// Output: served by west:8080 <nil>
}
