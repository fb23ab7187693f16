package fleet_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/stream"
)

func TestASilentHostLeavesTheViewButNotTheTotals(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, killA := w.instance("a")
		b, killB := w.instance("b")
		count(a, 5, stream.Success, time.Millisecond)
		count(b, 7, stream.Success, time.Millisecond)
		w.read("a", "b")
		killA()
		w.wait(9 * time.Second)
		assert.Equal(t, 2, w.command("pay").Hosts.Reporting)
		assert.Equal(t, "down", w.target("a").State)

		w.wait(time.Minute)
		assert.Equal(t, 1, w.command("pay").Hosts.Reporting, "an idle host stays")
		assert.Equal(t, 12, w.successes(""))
		assert.Equal(t, 1, strings.Count(w.log.String(), "target down"))

		killB()
		w.wait(10 * time.Second)
		assert.Empty(t, w.Report("").Commands)
		assert.Equal(t, 12, w.successes(""))
		w.wait(time.Hour)
		assert.Empty(t, w.counted(""))
	})
}

func TestARestartedHostReplacesItselfAndAddsToTheTotals(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.read("a")
		for run := 1; run <= 3; run++ {
			pay, kill := w.instance("a")
			count(pay, 10, stream.Success, time.Millisecond)
			w.wait(5 * time.Second)
			assert.Equal(t, 10*run, w.successes(""))
			assert.EqualValues(t, 10, w.command("pay").Calls)
			assert.Equal(t, 1, w.Report("").Hosts)
			kill()
		}
	})
}

func TestAHostThatReturnsIsNotCountedTwice(t *testing.T) {
	for away, want := range map[time.Duration]int{time.Minute: 111, 2 * time.Hour: 101} {
		inWorld(t, func(t *testing.T, w *world) {
			w.instance("other")
			pay, _ := w.instance("a")
			count(pay, 1, stream.Success, time.Millisecond)
			w.read("a", "other")
			w.read("other")
			count(pay, 10, stream.Success, time.Millisecond) // lost only if the host has been forgotten
			w.wait(away)
			w.read("a", "other")
			count(pay, 100, stream.Success, time.Second)
			w.wait(time.Second)
			assert.Equal(t, want, w.successes(""))
		})
	}
}

func TestAHostThatChangesClusterLeavesItsCallsBehind(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.instance("other")
		pay, _ := w.instance("a")
		count(pay, 1, stream.Success, time.Millisecond)
		w.read("east=a", "east=other")
		w.read("west=a", "east=other")
		count(pay, 10, stream.Success, time.Millisecond)
		w.wait(time.Second)
		assert.Equal(t, []int{1, 10, 11}, []int{w.successes("east"), w.successes("west"), w.successes("")})
	})
}

func TestAnEvictedCommandGoesAndItsTotalsCarryOnIfItReturns(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		eng := w.engine()
		w.serve("a", dashboard.Stream(eng))
		w.read("a")
		for run := 1; run <= 3; run++ {
			eng.Remove("key")
			count(eng.MustDefine("key", seawall.Config{}), 1, stream.Success, 0)
			w.wait(time.Second)
			assert.Equal(t, run, w.successes(""))
		}
		eng.Remove("key")
		w.wait(time.Second)
		assert.Empty(t, w.Report("").Commands)
		assert.Empty(t, w.counted(""))
	})
}

func TestAnInstanceReachedTwoWaysCountsOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		eng := w.engine()
		count(eng.MustDefine("pay", seawall.Config{}), 5, stream.Success, 0)
		kill := w.serve("a", dashboard.Stream(eng))
		w.serve("alias", dashboard.Stream(eng))
		w.read("a")
		w.read("a", "alias")
		w.wait(time.Minute)
		assert.Equal(t, 5, w.successes(""))
		assert.Equal(t, "the same instance as a", w.target("alias").Error)

		kill()
		w.wait(time.Minute)
		assert.Equal(t, "up", w.target("alias").State)
		assert.Equal(t, 1, w.command("pay").Hosts.Reporting)
		assert.Equal(t, 5, w.successes(""))
	})
}

func TestAFleetDoesNotReadItself(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		pay, _ := w.instance("a")
		count(pay, 5, stream.Success, 0)
		w.serve("fleet", dashboard.Stream(w.Fleet))
		w.read("a", "fleet")
		w.wait(time.Minute)
		assert.Equal(t, 5, w.successes(""))
		assert.Equal(t, "the same instance as this fleet", w.target("fleet").Error)
	})
}

func TestAFleetOfFleetsCountsOnceWhenALowerOneRestarts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, _ := w.instance("a")
		b, _ := w.instance("b")
		w.read("lower")
		for run := 1; run <= 2; run++ {
			lower := w.newFleet()
			kill := w.serve("lower", dashboard.Stream(lower))
			require.NoError(t, lower.SetTargets("a"))
			w.wait(5 * time.Second)
			require.NoError(t, lower.SetTargets("a", "b"))
			w.wait(5 * time.Second)
			count(a, 1, stream.Success, 0)
			count(b, 10, stream.Success, 0)
			w.wait(5 * time.Second)
			assert.Equal(t, 11*run, w.successes(""))
			assert.Equal(t, 2, w.command("pay").Hosts.Reporting)
			kill()
			lower.Close()
		}
	})
}

func TestAHostThatJoinsIsNoBurstInTheHistory(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.serve("fleet", dashboard.Stream(w.Fleet))
		a, _ := w.instance("a")
		b, _ := w.instance("b")
		count(b, 1000, stream.Success, 0)
		w.read("a")
		w.wait(5 * time.Second)
		w.read("a", "b")
		count(a, 3, stream.Success, 0)
		w.wait(5 * time.Second)
		assert.Regexp(t, `^data: {"name":"pay","points":\[\[\d+,3,0[^\[]*}$`, w.firstLine("http://fleet/", `"points"`))
	})
}

// firstLine reads a feed until a line has some text.
func (w *world) firstLine(url, text string) string {
	response, err := (&http.Client{Transport: &http.Transport{DialContext: w.network.Dial}, Timeout: time.Minute}).Get(url)
	require.NoError(w.t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for !strings.Contains(lines.Text(), text) {
		require.True(w.t, lines.Scan(), fmt.Sprint("no line has ", text))
	}
	return lines.Text()
}
