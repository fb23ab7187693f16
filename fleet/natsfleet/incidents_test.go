package natsfleet

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

func TestAnIncidentArrivesOnceAndIsRepeatedForANewFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := quietEngine(t)
		pay, p := eng.MustDefine("pay", seawall.Config{}), newPublisher(eng, Options{Host: "a", Cluster: "web"})
		for range 5 {
			pay.Record(stream.Record{Kind: stream.Failure, Cause: "HTTP 500"})
		}
		for range 2 {
			w, report := connectToNewFleet(t, 1<<20)
			for range incidentRounds {
				time.Sleep(time.Second)
				p.publish(w, false)
			}
			incidents := report().Incidents
			require.Len(t, incidents, 1)
			assert.Equal(t, []any{uint64(5), []string{"a"}}, []any{incidents[0].Lost, incidents[0].Hosts})
			assert.NotZero(t, incidents[0].End)
		}
	})
}
