package fleet_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
)

// reportAsWeb sends a report each second from each of the instances, which are all called "web".
func (w *world) reportAsWeb(inbox *fleet.Inbox, seconds int, instances ...string) {
	for range seconds {
		for _, instance := range instances {
			data, err := json.Marshal(fleet.Message{Version: feed.Version, Instance: instance, Host: "web", Sequence: uint64(time.Now().Unix())})
			require.NoError(w.t, err)
			inbox.Receive(data)
		}
		w.wait(time.Second)
	}
}

func (w *world) states() (states []string) {
	for _, t := range w.Report("").Targets[1:] { // after the inbox
		states = append(states, t.Name+" "+t.State)
	}
	return states
}

func TestAHostThatCrashesAndRestartsKeepsItsName(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox := w.inbox()
		w.reportAsWeb(inbox, 2, "first")
		w.reportAsWeb(inbox, 1, "second")
		w.reportAsWeb(inbox, 3, "third")
		assert.Equal(t, []string{"web up"}, w.states())
		assert.Equal(t, 1, w.Report("").Hosts)

		w.reportAsWeb(inbox, 20, "third", "namesake")
		assert.Equal(t, []string{"web up", "web#2 up"}, w.states())
	})
}

func TestNoHostIsBlamedWhileItsInboxIsDown(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox := w.inbox()
		inbox.SetError(nil)
		w.reportAsWeb(inbox, 2, "a", "b")
		inbox.SetError(errors.New("no servers"))
		w.wait(time.Minute)
		assert.Equal(t, []string{"web connecting", "web#2 connecting"}, w.states())

		inbox.SetError(nil)
		w.reportAsWeb(inbox, 5, "a")
		assert.Equal(t, []string{"web up", "web#2 connecting"}, w.states())
		w.reportAsWeb(inbox, 6, "a")
		assert.Equal(t, []string{"web up", "web#2 silent"}, w.states())
	})
}

func TestAClusterWithNoTargetsIsNoLongerListed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.instance("a")
		w.instance("b")
		w.read("east=a", "west=b")
		w.wait(2 * time.Second)
		w.read("east=a")
		assert.Equal(t, []feed.Cluster{{Name: "east", Hosts: 1}}, w.Report("").Clusters)
	})
}

func TestAHostThatDiesDuringALongOutageOfItsInboxIsListedAsLost(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox := w.inbox()
		inbox.SetError(nil)
		w.reportAsWeb(inbox, 2, "a", "b")
		inbox.SetError(errors.New("no servers"))
		w.wait(10 * time.Minute)
		inbox.SetError(nil)
		w.reportAsWeb(inbox, 4*60, "a")
		assert.Equal(t, []string{"web up", "web#2 silent"}, w.states())
		w.reportAsWeb(inbox, 2*60, "a")
		assert.Equal(t, []string{"web up"}, w.states())
	})
}
