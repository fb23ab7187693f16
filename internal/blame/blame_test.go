package blame

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/stream"
)

const ms, sec = time.Millisecond, time.Second

// wants is what the caller should get.
type wants struct{ timedOut, fallback, retry bool }

var (
	nothing  = wants{}
	another  = wants{fallback: true, retry: true}
	timedOut = wants{timedOut: true, fallback: true, retry: true}
)

func TestAttempt(t *testing.T) {
	const local = stream.Local
	for name, c := range map[string]struct {
		facts Facts
		kind  stream.Kind
		wants wants
	}{
		"no error":               {Facts{}, stream.Success, nothing},
		"an error":               {Facts{Ending: Failed}, stream.Failure, another},
		"a miss":                 {Facts{Ending: Failed, Err: diagnose.Facts{Answer: stream.Success}}, stream.Success, nothing},
		"a bad request":          {Facts{Ending: Failed, Err: diagnose.Facts{Marked: true}}, stream.BadRequest, nothing},
		"our lack of ports":      {Facts{Ending: Failed, Err: diagnose.Facts{Local: true}}, stream.Failure | local, another},
		"shed by the dependency": {Facts{Ending: Failed, Err: diagnose.Facts{Refusal: &breaker.Refusal{}}}, stream.ShortCircuited | stream.Shed, wants{fallback: true}},
		"a panic":                {Facts{Ending: Panicked}, stream.Failure, another},
		"a hedge won":            {Facts{Ending: Superseded}, stream.Canceled, nothing},

		"the timeout":                     {Facts{Ending: Failed, Expired: true}, stream.Timeout, timedOut},
		"a result after the timeout":      {Facts{Latency: time.Minute}, stream.Timeout, timedOut},
		"the timeout, with no caller":     {Facts{Ending: Failed, Expired: true, Caller: Canceled}, stream.Timeout, nothing},
		"the timeout, while we stood":     {Facts{Ending: Failed, Expired: true, Stopped: true}, stream.Timeout | local, timedOut},
		"the timeout, mostly queued":      {Facts{Ending: Failed, Latency: time.Minute, Queued: 50 * sec}, stream.Timeout | local, timedOut},
		"the timeout, in a stuck queue":   {Facts{Ending: Failed, Latency: time.Minute, Queued: 50 * sec, QueueStuck: true}, stream.Timeout, timedOut},
		"the timeout, queued but not cut": {Facts{Ending: Failed, Latency: time.Minute, Queued: 50 * sec, UsualTail: sec}, stream.Timeout, timedOut},
		"a stalled upload":                {Facts{Ending: Failed, Expired: true, Paused: true}, stream.Canceled, nothing},
		"an error during an upload":       {Facts{Ending: Failed, Paused: true}, stream.Failure, another},

		"a very short deadline":       {Facts{Ending: Failed, Caller: OutOfTime, Waited: 50 * ms}, stream.Canceled, nothing},
		"a deadline with no record":   {Facts{Ending: Failed, Caller: OutOfTime, Waited: 100 * ms}, stream.Timeout, timedOut},
		"a deadline within the usual": {Facts{Ending: Failed, Caller: OutOfTime, Waited: 500 * ms, UsualTail: 300 * ms}, stream.Canceled, wants{timedOut: true, fallback: true}},
		"a deadline beyond the usual": {Facts{Ending: Failed, Caller: OutOfTime, Waited: 600 * ms, UsualTail: 300 * ms}, stream.Timeout, timedOut},
		"a server's impatient client": {Facts{Ending: Failed, Caller: OutOfTime, Waited: 10 * sec, Server: true}, stream.Canceled, nothing},
		"a cancel with no record":     {Facts{Ending: Failed, Caller: Canceled, Waited: 900 * ms}, stream.Canceled, nothing},
		"a cancel beyond the usual":   {Facts{Ending: Failed, Caller: Canceled, Waited: 150 * ms, UsualTail: 50 * ms}, stream.Timeout, nothing},
		"a sibling's failure":         {Facts{Ending: Failed, Caller: Interrupted, Waited: 150 * ms, UsualTail: 50 * ms}, stream.Canceled, nothing},
		"a result after a cancel":     {Facts{Caller: Canceled, Waited: 10 * sec}, stream.Success, nothing},
		"a cancel with no latencies":  {Facts{Ending: Failed, Caller: Canceled, Waited: 10 * sec, Untimed: true}, stream.Canceled, nothing},

		"running":                     {Facts{Ending: Running, Latency: 20 * sec}, 0, nothing},
		"running past a deadline":     {Facts{Ending: Running, Caller: OutOfTime, Waited: sec}, stream.Timeout, timedOut},
		"a client's hang":             {Facts{Ending: Running, Patient: true, Latency: 15 * sec, UsualTail: sec}, stream.Timeout, timedOut},
		"a client's usual long call":  {Facts{Ending: Running, Patient: true, Latency: 15 * sec, UsualTail: 20 * sec}, 0, nothing},
		"a client's long upload":      {Facts{Ending: Running, Patient: true, Latency: 15 * sec, Paused: true}, 0, nothing},
		"a client's late good answer": {Facts{Patient: true, Latency: 45 * sec}, stream.Success, nothing},
	} {
		c.facts.Timeout = time.Minute
		before := c.facts
		r := Attempt(&c.facts)
		assert.Equal(t, []any{c.kind.String(), c.wants}, []any{r.Kind.String(), wants{r.TimedOut, r.Fallback, r.Retry}}, name)
		assert.Equal(t, before, c.facts, name)
	}
}

func TestStream(t *testing.T) {
	const broke = stream.Failure | stream.Broken
	for name, c := range map[string]struct {
		facts   Facts
		certain bool
		kind    stream.Kind
	}{
		"its end":                       {facts: Facts{Caller: Canceled}, kind: stream.Success},
		"a break":                       {facts: Facts{Ending: Failed}, kind: broke},
		"a break on our side":           {facts: Facts{Ending: Failed, Err: diagnose.Facts{Local: true}}, kind: broke | stream.Local},
		"a bad request":                 {facts: Facts{Ending: Failed, Err: diagnose.Facts{Marked: true}}, kind: stream.BadRequest},
		"a stall":                       {facts: Facts{Ending: Failed, Caller: OutOfTime, Expired: true}, kind: stream.Timeout | stream.Broken},
		"the caller left":               {facts: Facts{Ending: Failed, Caller: Canceled}, kind: stream.Canceled},
		"the caller left after a break": {facts: Facts{Ending: Failed, Caller: Canceled}, certain: true, kind: broke},
	} {
		assert.Equal(t, c.kind.String(), Stream(&c.facts, c.certain).Kind.String(), name)
	}
}
