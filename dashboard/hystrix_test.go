package dashboard_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/stream"
)

type object = map[string]any

// hystrixRecords are those that a new client gets, by type and name.
func hystrixRecords(t *testing.T, eng *seawall.Engine) map[string]object {
	records := map[string]object{}
	for _, r := range decoded[object](t, listenTo(t, dashboard.HystrixStream(eng), "").events(), "") {
		key := fmt.Sprint(strings.TrimPrefix(r["type"].(string), "Hystrix"), " ", r["name"])
		require.NotContains(t, records, key)
		records[key] = r
	}
	return records
}

// shapeOf lists a record's keys in order, each with the type of its value.
func shapeOf(t *testing.T, data string) (shape []string) {
	d := json.NewDecoder(strings.NewReader(data))
	d.UseNumber()
	for isKey := false; ; isKey = !isKey {
		token, err := d.Token()
		if err != nil {
			return shape
		}
		if number, ok := token.(json.Number); ok {
			_, err := number.Int64()
			require.NoError(t, err)
		}
		if delim, ok := token.(json.Delim); ok || isKey {
			shape, isKey = append(shape, fmt.Sprint(token)), isKey && delim == 0
		} else {
			shape = append(shape, fmt.Sprintf("%T", token))
		}
	}
}

func TestHystrixRecordsHaveTheFieldsOrderAndTypesOfJavas(t *testing.T) {
	recorded, err := os.ReadFile("testdata/hystrix.txt")
	require.NoError(t, err)
	shapes := func(t *testing.T, events []event) map[string][]string {
		byType := map[string][]string{}
		for i, r := range decoded[object](t, events, "") {
			byType[r["type"].(string)] = shapeOf(t, events[i].data)
		}
		return byType
	}
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		c := eng.MustDefine("prices", seawall.Config{})
		count(c, 3, stream.Success, 1500*time.Microsecond)
		c.Record(stream.Record{Kind: stream.Batch, BatchSize: 4})

		java := shapes(t, eventsIn(string(recorded)))
		require.Len(t, java, 3)
		assert.Contains(t, java["HystrixCommand"], "threadPool")
		assert.Equal(t, java, shapes(t, listenTo(t, dashboard.HystrixStream(eng), "").events()))
	})
}

func TestHystrixClientGetsHeadersAndAPingAtOnce(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		l := listenTo(t, dashboard.HystrixStream(eng), "")
		assert.Equal(t, "ping: \n\n", l.text())
		assert.Equal(t, "text/event-stream;charset=UTF-8", l.header.Get("Content-Type"))
		assert.Equal(t, "no-cache, no-store, max-age=0, must-revalidate", l.header.Get("Cache-Control"))
		assert.Equal(t, "no-cache", l.header.Get("Pragma"))

		eng.MustDefine("idle", seawall.Config{})
		time.Sleep(500 * time.Millisecond)
		records := decoded[object](t, l.events(), "")
		require.Len(t, records, 2)
		assert.Subset(t, records[0], object{"name": "idle", "requestCount": 0.0, "currentTime": float64(time.Now().UnixMilli())})
	})
}

func TestHystrixRecordsCarryTheCounts(t *testing.T) {
	options := &seawall.Options{Bulkheads: map[string]seawall.BulkheadConfig{"db": {MaxConcurrent: 8, Queue: 5}}}
	withEngine(t, options, func(t *testing.T, eng *seawall.Engine) {
		users := eng.MustDefine("users", seawall.Config{Group: "shop", Bulkhead: "db", Isolation: seawall.Goroutine, MinCalls: 1000})
		count(users, 71, stream.Success, 10*time.Millisecond)
		count(users, 20, stream.Failure|stream.FallbackMissing|stream.ErrorReturned, 200*time.Millisecond)
		count(users, 9, stream.Rejected|stream.FallbackSuccess, 0)
		prices := eng.MustDefine("prices", seawall.Config{Bulkhead: "db", Collapser: "batcher", MaxConcurrent: seawall.Off})
		count(prices, 2, stream.Rejected, 0)
		prices.Record(stream.Record{Kind: stream.Batch, BatchSize: 4})
		prices.Record(stream.Record{Kind: stream.Batch, BatchSize: 6})

		records := hystrixRecords(t, eng)
		require.Len(t, records, 4)
		assert.Subset(t, records["Command users"], object{
			"group": "shop", "threadPool": "db", "requestCount": 100.0, "errorCount": 29.0, "errorPercentage": 29.0,
			"rollingCountThreadPoolRejected": 9.0, "rollingCountSemaphoreRejected": 0.0, "rollingCountExceptionsThrown": 20.0,
			"rollingCountFallbackSuccess": 9.0, "propertyValue_executionIsolationStrategy": "THREAD",
		})
		assert.Subset(t, records["Command users"]["latencyExecute"], object{"50": 10.0, "100": 200.0})
		assert.Subset(t, records["Command prices"], object{"rollingCountSemaphoreRejected": 2.0, "rollingCountCollapsedRequests": 10.0})
		assert.Subset(t, records["ThreadPool db"], object{
			"currentCorePoolSize": 8.0, "propertyValue_queueSizeRejectionThreshold": 5.0,
			"rollingCountThreadsExecuted": 91.0, "rollingCountCommandRejections": 11.0,
		})
		assert.Subset(t, records["Collapser batcher"], object{"rollingCountRequestsBatched": 10.0, "rollingCountBatches": 2.0, "batchSize_mean": 5.0})

		time.Sleep(time.Minute)
		assert.Subset(t, hystrixRecords(t, eng)["Collapser batcher"], object{"rollingCountBatches": 0.0})
	})
}

func TestHystrixCountsOurOwnTroubleAsErrorsWhetherOrNotTheBreakerDoes(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		for name, cfg := range map[string]seawall.Config{"default": {}, "local": {CountLocal: seawall.On}, "last": {WindowCalls: 50}} {
			cmd := eng.MustDefine(name, cfg)
			count(cmd, 60, stream.Success, time.Millisecond)
			count(cmd, 5, stream.Failure, time.Millisecond)
			count(cmd, 5, stream.Failure|stream.Local, time.Millisecond)
			count(cmd, 30, stream.Rejected, 0)
			assert.Subset(t, hystrixRecords(t, eng)["Command "+name], object{"requestCount": 100.0, "errorCount": 40.0, "errorPercentage": 40.0}, name)
		}
	})
}

func TestHystrixShowsAsOpenWhateverRefusesCalls(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		c := eng.MustDefine("pay", seawall.Config{ProbeSuccesses: 2})
		isOpen := func() any { return hystrixRecords(t, eng)["Command pay"]["isCircuitBreakerOpen"] }
		require.NoError(t, c.Force(seawall.ForcedOpen))
		assert.Equal(t, true, isOpen())
		require.NoError(t, c.Force(seawall.ForcedClosed))
		count(c, 20, stream.Failure, 0)
		assert.Equal(t, false, isOpen())
		require.NoError(t, c.Force(0))
		time.Sleep(6 * time.Second)
		count(c, 1, stream.Success, 0)
		require.Equal(t, "half_open", c.State().String())
		assert.Equal(t, true, isOpen())
	})
}

func TestHystrixNamesAreInertAndStayDistinct(t *testing.T) {
	options := &seawall.Options{Bulkheads: map[string]seawall.BulkheadConfig{"db": {MaxConcurrent: 1}}}
	withEngine(t, options, func(t *testing.T, eng *seawall.Engine) {
		eng.MustDefine("user", seawall.Config{Bulkhead: "db"})
		for _, name := range []string{"db", "db%20(own)", `<img src=x onerror="f('a')">`, `a\b`, "GET /a/{id}", "支付", "<", "%3C", "%253C"} {
			eng.MustDefine(name, seawall.Config{Group: name})
		}
		random := rand.New(rand.NewPCG(1, 2))
		for range 500 {
			var name []byte
			for range 1 + random.IntN(5) {
				name = append(name, `%<&"25C36`[random.IntN(9)])
			}
			_, _ = eng.Define(string(name), seawall.Config{}) // some come up twice
		}

		records := hystrixRecords(t, eng)
		assert.Len(t, records, 2*len(eng.Commands()))
		assert.Contains(t, records, "Command GET /a/{id}")
		assert.Contains(t, records, "Command 支付")
		for _, r := range records {
			assert.NotRegexp(t, `[<>&"'\\]`, fmt.Sprint(r["name"], cmp.Or(r["group"], ""), cmp.Or(r["threadPool"], "")))
		}
	})
}
