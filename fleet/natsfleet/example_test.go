package natsfleet_test

import (
	"fmt"
	"log"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/fleet/natsfleet"
)

func ExampleJoin() {
	eng := seawall.New(nil)
	defer eng.Close()

	conn, err := natsfleet.Connect("nats://localhost:4222", nil)
	if err != nil {
		log.Print(err)
		return
	}
	defer conn.Close()
	member, err := natsfleet.Join(conn, eng, &natsfleet.Options{Cluster: "web"})
	if err != nil {
		log.Print(err)
		return
	}
	defer member.Close()
}

func ExampleKey() {
	fmt.Println(natsfleet.Key("api.example.com:443"))
	// Output: api.example.com=3A443
}
