package watch

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

type call struct {
	due    time.Duration
	ended  atomic.Bool
	timers atomic.Int32
}

func (c *call) Ended() bool { return c.ended.Load() }

func (c *call) SetTimer() time.Duration {
	c.timers.Add(1)
	return c.due
}

func TestACallThatIsStillRunningSetsOneTimerByItsDueTime(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			epoch, random := time.Now(), rand.New(rand.NewPCG(seed, 1))
			w := New[call](epoch)
			draw := func() time.Duration { return time.Duration(1+random.IntN(600)) * time.Millisecond }
			var wg sync.WaitGroup
			for range 300 {
				wait, timeout, work := draw(), draw(), draw()
				wg.Go(func() {
					time.Sleep(wait)
					c := &call{due: wait + timeout}
					w.Add(c, wait, c.due)
					time.Sleep(min(work, timeout) + time.Microsecond)
					c.ended.Store(true)
					timers := c.timers.Load()
					assert.True(t, timers == 1 || timers == 0 && work < min(timeout, heartbeat), "seed %d", seed)
					time.Sleep(time.Second)
					assert.Equal(t, timers, c.timers.Load())
				})
			}
			wg.Wait()
			for i := range w.lists {
				w.lists[i].mu.Lock()
				assert.Empty(t, w.lists[i].calls, "no call may be kept")
				assert.Nil(t, w.lists[i].newest.Load())
				assert.Equal(t, int64(Never), w.lists[i].wake.Load(), "an idle watch has no timer")
				w.lists[i].mu.Unlock()
			}
		})
	}
}

func TestTheListGrowsOnlyWithTheCallsThatAreRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New[call](time.Now())
		var running [50]*call
		for i := range 100_000 {
			if old := running[i%len(running)]; old != nil {
				old.ended.Store(true)
			}
			running[i%len(running)] = &call{due: Never}
			w.Add(running[i%len(running)], 0, Never)
		}
		assert.Less(t, cap(w.lists[0].calls), 4*len(running))
	})
}

func TestALateTimerMeansThatOurProcessWasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const s = time.Second
		w := New[call](time.Now())
		w.Add(&call{due: time.Minute}, 0, time.Minute)
		time.Sleep(s)
		synctest.Wait()
		assert.False(t, w.Stopped(0, s))

		w.lists[0].timer.Stop() // as if nothing ran
		time.Sleep(3 * s)
		assert.True(t, w.Stopped(0, 4*s), "before the timer has run")
		w.lists[0].fire()
		assert.True(t, w.Stopped(0, 4*s))
		time.Sleep(30 * s)
		assert.False(t, w.Stopped(4*s, 34*s))
		assert.False(t, w.Stopped(0, 34*s), "it was a small part of the call")
	})
}
