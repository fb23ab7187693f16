package collapse_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/collapse"
)

func Example() {
	eng := seawall.New(nil)
	defer eng.Close()
	cmd := eng.MustDefine("prices", seawall.Config{BatchSize: 3, BatchDelay: time.Minute})

	prices := collapse.New(cmd, func(_ context.Context, items []string) (map[string]int, error) {
		fmt.Println("one query for", len(items), "items")
		return map[string]int{"tea": 3, "cake": 5}, nil
	}, nil)
	defer prices.Close()

	items, lines := []string{"tea", "cake", "moon"}, make([]string, 3)
	var requests sync.WaitGroup
	for i, item := range items {
		requests.Go(func() {
			price, err := prices.Get(context.Background(), item)
			lines[i] = fmt.Sprintln(item, price, err)
		})
	}
	requests.Wait()
	fmt.Print(lines[0], lines[1], lines[2])
	// Output:
	// one query for 3 items
	// tea 3 <nil>
	// cake 5 <nil>
	// moon 0 seawall: prices: the key is missing from the batch's reply
}
