package share_test

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/share"
	"github.com/seawall-go/seawall/internal/share/sharetest"
)

// A listener is a circuit that only keeps what it is told.
type listener struct {
	*sharetest.Node
	mu    sync.Mutex
	own   breaker.Evidence
	heard breaker.Borrowed // with the outcomes added up
}

func (l *listener) Evidence() breaker.Evidence {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.own
}

func (l *listener) Borrow(b breaker.Borrowed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b.Passed, b.Failed, b.Rate = b.Passed+l.heard.Passed, b.Failed+l.heard.Failed, 0
	l.heard = b
}

func (l *listener) borrowed() breaker.Borrowed {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.heard
}

func (l *listener) call(fails bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.own.Failing = fails; fails {
		l.own.Failed++
	} else {
		l.own.Passed++
	}
}

func startListeners(t *testing.T, n int) (all []*listener) {
	network := sharetest.New(1, 5*time.Millisecond, 0)
	for range n {
		l := new(listener)
		l.Node = network.Join(func() []share.Command { return []share.Command{{Name: "pay", Circuit: l}} })
		t.Cleanup(l.Leave)
		all = append(all, l)
		time.Sleep(997 * time.Millisecond / time.Duration(n))
	}
	time.Sleep(2 * time.Second)
	return all
}

func TestOutcomesAreToldAtOnceButOnlyInTroubleAndThenExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := startListeners(t, 4)
		call := func(i int, fails bool) breaker.Borrowed {
			all[i].call(fails)
			time.Sleep(40 * time.Millisecond)
			return all[0].borrowed()
		}
		assert.Equal(t, breaker.Borrowed{Hosts: 4}, call(1, false))
		assert.Equal(t, breaker.Borrowed{Hosts: 4, Failing: 1, Outcomes: breaker.Outcomes{Failed: 1}}, call(1, true))
		assert.Equal(t, breaker.Borrowed{Hosts: 4, Failing: 1, Outcomes: breaker.Outcomes{Failed: 2}}, call(1, true))
		assert.Equal(t, breaker.Borrowed{Hosts: 4, Failing: 1, Outcomes: breaker.Outcomes{Failed: 2, Passed: 1}}, call(2, false))
		time.Sleep(time.Minute)
		assert.Equal(t, breaker.Borrowed{Hosts: 4, Failing: 1, Outcomes: breaker.Outcomes{Failed: 2, Passed: 1}}, call(2, false))

		all[0].Move(sharetest.Offline)
		time.Sleep(2 * time.Second)
		assert.Equal(t, breaker.Borrowed{Hosts: 1, Outcomes: breaker.Outcomes{Failed: 2, Passed: 1}}, all[0].borrowed())
	})
}

func TestABusyFleetInTroubleKeepsToItsBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const seconds = 3
		all := startListeners(t, 60)
		for range 100 * seconds {
			for _, l := range all {
				l.call(true)
			}
			time.Sleep(10 * time.Millisecond)
		}
		before := all[0].Received()
		for range 100 {
			for _, l := range all {
				l.call(true)
			}
			time.Sleep(10 * time.Millisecond)
		}
		assert.InDelta(t, limit.NewsPerSecond+64, all[0].Received()-before, 50)
		assert.Equal(t, 59, all[0].borrowed().Failing)
	})
}

func TestBadMessagesAreSkippedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startListeners(t, 1)[0]
		bad := []string{
			``, `junk`, `{"from":"a"}`, `{"version":2,"from":"a"}`, `{"version":1}`, `{"version":1,"from":"a","group":32}`,
			`{"version":1,"from":"a","commands":{"pay":{"sharing":-1}}}`,
			`{"version":1,"from":"a","commands":{"pay":{"sharing":1,"failing":2}}}`,
			`{"version":1,"from":"a","commands":{"pay":{"limited":99999}}}`,
			`{"version":1,"from":"a","commands":{"pay":{"limited":1,"demand":1e300}}}`,
			`{"version":1,"from":"a"}` + strings.Repeat(" ", limit.ShareMessageBytes),
		}
		for _, text := range append(bad, `{"version":1,"from":"a","later":true,"commands":{"pay":{"sharing":2}}}`) {
			assert.NoError(t, l.Publish(share.Prefix+"sums", []byte(text)))
		}
		time.Sleep(time.Second)
		assert.EqualValues(t, len(bad), l.Skipped())
		assert.Equal(t, breaker.Borrowed{Hosts: 3}, l.borrowed())
	})
}
