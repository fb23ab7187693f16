package fleet_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The files in testdata/v1 were written by the first release's demo and "seawall fleet force". Never regenerate them.

func TestTheFirstReleasesMessageIsReadWhole(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		text := recording(t, "testdata/v1/message.json")()
		var sent fields
		require.NoError(t, json.Unmarshal([]byte(text), &sent))
		w.restartAt(sent)
		w.inbox().Receive([]byte(text))
		w.wait(0)
		for _, list := range []string{"commands", "details", "bulkheads", "collapsers"} {
			require.NotEmpty(t, sent[list], list)
			for _, record := range sent[list].([]any) {
				w.assertShows(list, record.(fields))
			}
		}
		assert.Equal(t, "shop", w.target("shop-1").Cluster)
		assert.Zero(t, w.target("shop-1").Skipped)
	})
}

func TestTheFirstReleasesFeedIsReadWhole(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		text, sent := recording(t, "testdata/v1/feed.txt")(), map[string][]fields{}
		for event := range strings.SplitSeq(text, "\n\n") {
			if kind, data, ok := strings.Cut(strings.TrimPrefix(event, "event: "), "\ndata: "); ok {
				var record fields
				require.NoError(t, json.Unmarshal([]byte(data), &record))
				sent[kind] = append(sent[kind], record)
			}
		}
		w.restartAt(sent["tick"][0])
		send, _ := w.script("old")
		w.read("old")
		send(text)
		for _, kind := range []string{"command", "detail", "bulkhead", "collapser"} {
			require.NotEmpty(t, sent[kind], kind)
			for _, record := range sent[kind] {
				w.assertShows(kind+"s", record)
			}
		}
		assert.Zero(t, w.target("old").Skipped)
	})
}

// restartAt moves the clock to a tick's time. No fleet may run meanwhile, since that is years away.
func (w *world) restartAt(tick fields) {
	w.Close()
	w.wait(time.Until(time.UnixMilli(int64(tick["time"].(float64)))))
	w.Fleet = w.newFleet()
}

// assertShows checks that the fleet's record of that name, in JSON, has every field that was sent.
func (w *world) assertShows(list string, sent fields) {
	var report fields
	require.NoError(w.t, json.Unmarshal(message(w.t, "all", 1, w.Report("")), &report))
	shown := named(w.t, report[list].([]any), sent["name"].(string), func(r any) string { return r.(fields)["name"].(string) })
	delete(sent, "defined") // which belongs to one host
	assertWithin(w.t, sent, shown, list+"/"+sent["name"].(string))
}

func assertWithin(t *testing.T, part, whole any, path string) {
	switch part := part.(type) {
	case fields:
		require.IsType(t, part, whole, path)
		for key, value := range part {
			assertWithin(t, value, whole.(fields)[key], path+"/"+key)
		}
	case []any:
		require.Len(t, whole, len(part), path)
		for i, value := range part {
			assertWithin(t, value, whole.([]any)[i], path)
		}
	default:
		if part != "custom" { // a function in the settings, which is not read back
			assert.Equal(t, part, whole, path)
		}
	}
}
