package config_test

import (
	"fmt"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
)

func ExampleWatch() {
	eng := seawall.New(nil)
	defer eng.Close()
	watcher, err := config.Watch(eng, "testdata/application.yml", &config.Options{Profiles: []string{"prod"}})
	if err != nil {
		panic(err)
	}
	defer watcher.Close()

	orders := eng.MustDefine("OrderClient#get(String)", seawall.Config{}).Status()
	fmt.Println(orders.Settings.Timeout, orders.Bulkhead.Name, orders.Bulkhead.MaxConcurrent)
	// Output: 2.5s orders 60
}

func ExampleParse() {
	_, err := config.Parse("seawall.yml", []byte("commands:\n  users:\n    timeot: 200ms\n"), nil)
	fmt.Println(err)
	// Output: seawall.yml: line 3: unknown key "timeot": did you mean "timeout"?
}
