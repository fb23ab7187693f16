package seawall_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing/iotest"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
)

func Example() {
	ctx := context.Background()
	fetchUser := func(context.Context) (string, error) { return "", errors.New("connection refused") }

	eng := seawall.New(nil)
	defer eng.Close()
	users := eng.MustDefine("users", seawall.Config{Timeout: 200 * time.Millisecond})
	user, err := seawall.Do(ctx, users, fetchUser, seawall.FallbackValue("guest"))

	fmt.Println(user, err)
	// Output: guest <nil>
}

// A function that takes 5 s, and ignores its context, yields its fallback at the 3 s timeout.
func Example_timeout() {
	eng := seawall.New(nil)
	defer eng.Close()
	report := eng.MustDefine("report", seawall.Config{Timeout: 3 * time.Second, Isolation: seawall.Goroutine})

	start := time.Now()
	answer, _ := seawall.Do(context.Background(), report, func(context.Context) (string, error) {
		time.Sleep(5 * time.Second)
		return "today's report", nil
	}, seawall.FallbackValue("yesterday's report"))

	fmt.Println(answer, "after", time.Since(start).Truncate(time.Second))
	// Output: yesterday's report after 3s
}

// Bad calls open the circuit, good ones then get the fallback, and after the sleep it recovers.
func Example_circuit() {
	eng := seawall.New(nil)
	defer eng.Close()
	pay := eng.MustDefine("pay", seawall.Config{MinCalls: 10, ErrorPercent: 60, Sleep: 10 * time.Second})
	charge := func(amount int) string {
		receipt, _ := seawall.Do(context.Background(), pay, func(context.Context) (string, error) {
			if amount < 0 {
				return "", errors.New("ledger error")
			}
			return "charged", nil
		}, seawall.FallbackValue("queued for later"))
		return receipt
	}

	for _, amount := range []int{1, 1, 1, 1, -1, -1, -1, -1, -1, -1} {
		charge(amount)
	}
	fmt.Println(pay.State(), "because", pay.Status().Breaker.Reason)
	fmt.Println(charge(1))

	time.Sleep(10 * time.Second)
	fmt.Println(charge(1), pay.State())
	// Output:
	// open because 6 of 10 calls failed
	// queued for later
	// charged closed
}

func Example_retries() {
	eng := seawall.New(nil)
	defer eng.Close()
	search := eng.MustDefine("search", seawall.Config{Attempts: 3, Backoff: time.Millisecond})

	attempts := 0
	err := search.Run(context.Background(), func(context.Context) error {
		if attempts++; attempts == 1 {
			return errors.New("connection reset")
		}
		return seawall.Permanent(errors.New("no such index"))
	})
	fmt.Println(attempts, err)
	// Output: 2 no such index
}

func ExampleCommand_Begin() {
	eng := seawall.New(nil)
	defer eng.Close()
	publish := eng.MustDefine("publish", seawall.Config{})

	call, err := publish.Begin(context.Background())
	if err != nil {
		return // refused
	}
	acks := make(chan error)
	go func() { acks <- errors.New("broker said no") }() // work under call.Context()

	fmt.Println(call.End(<-acks), publish.Snapshot().Errors)
	// Output: broker said no 1
}

func ExampleGo() {
	eng := seawall.New(nil)
	defer eng.Close()
	prices := eng.MustDefine("prices", seawall.Config{})

	price := seawall.Go(context.Background(), prices, func(context.Context) (int, error) { return 42, nil })
	// Other work goes here.
	fmt.Println(price.Wait())
	// Output: 42 <nil>
}

func ExampleCached() {
	eng := seawall.New(nil)
	defer eng.Close()
	users := eng.MustDefine("users", seawall.Config{})
	fetch := func(context.Context) (string, error) {
		fmt.Println("fetching")
		return "user 7", nil
	}

	ctx := seawall.WithRequestScope(context.Background())
	fmt.Println(seawall.Cached(ctx, users, 7, fetch))
	fmt.Println(seawall.Cached(ctx, users, 7, fetch))
	// Output:
	// fetching
	// user 7 <nil>
	// user 7 <nil>
}

func ExampleEngine_DefineKeyed() {
	eng := seawall.New(nil)
	defer eng.Close()
	shards, err := eng.DefineKeyed("db/", seawall.KeyedConfig{Config: seawall.Config{Streak: 1}})
	if err != nil {
		panic(err)
	}

	_ = shards.Get("eu").Run(context.Background(), func(context.Context) error { return errors.New("down") })
	_ = shards.Get("us").Run(context.Background(), func(context.Context) error { return nil })
	for _, cmd := range eng.Commands() {
		fmt.Println(cmd.Name(), cmd.State())
	}
	// Output:
	// db/eu open
	// db/us closed
}

func ExampleFeeds_Transitions() {
	eng := seawall.New(nil)
	defer eng.Close() // waits for subscribers to finish
	_, err := eng.Transitions().Subscribe(context.Background(), "pager", func(t breaker.Transition) {
		fmt.Printf("%s is %v: %v\n", t.Command, t.To, t.Reason)
	})
	if err != nil {
		panic(err)
	}

	_ = eng.MustDefine("pay", seawall.Config{}).Force(seawall.ForcedOpen)
	// Output: pay is forced_open: the mode was changed
}

// A lines is the answer of a server that streams. Its Close ends the call.
type lines struct {
	*bufio.Scanner
	call *seawall.Call
}

func (l lines) Close() error { return l.call.End(l.Err()) }

// This is a whole adapter for a streaming protocol. The timeout covers the wait for the answer, and a stream
// that breaks later still counts against the dependency.
func ExampleCall() {
	eng := seawall.New(nil)
	defer eng.Close()
	feed := eng.MustDefine("feed", seawall.Config{Role: seawall.Client})

	subscribe := func(ctx context.Context, connect func(context.Context) (io.Reader, error)) (lines, error) {
		call, err := feed.Begin(ctx)
		if err != nil {
			return lines{}, err
		}
		answer, err := connect(call.StreamContext())
		if err = call.Answer(err); err != nil {
			return lines{}, call.End(err)
		}
		return lines{bufio.NewScanner(answer), call}, nil
	}

	prices, err := subscribe(context.Background(), func(context.Context) (io.Reader, error) {
		return io.MultiReader(strings.NewReader("tea 3\n"), iotest.ErrReader(io.ErrUnexpectedEOF)), nil
	})
	if err != nil {
		panic(err)
	}
	for prices.Scan() {
		fmt.Println(prices.Text(), "with streams open:", feed.Snapshot().Streams)
	}
	fmt.Println(prices.Close(), "with calls lost:", feed.Snapshot().Total.Lost())
	// Output:
	// tea 3 with streams open: 1
	// unexpected EOF with calls lost: 1
}
