package feed_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/replica"
)

// serveReplicas makes calls for so long, and returns what the commands in trouble said at the end of each second.
func (s *service) serveReplicas(set *replica.Set, seconds int, answer func(address string) error) map[string][]feed.Condition {
	trouble := map[string][]feed.Condition{}
	for range seconds {
		for range time.Second / s.interval {
			s.calls.Go(func() {
				_, _ = replica.Do(context.Background(), set, func(_ context.Context, address string) (int, error) { return 0, answer(address) })
			})
			time.Sleep(s.interval)
		}
		for _, c := range feed.Sample(s.eng).Commands {
			if c.Condition.Level.Trouble() {
				trouble[c.Name] = append(trouble[c.Name], c.Condition)
			}
		}
	}
	return trouble
}

func TestAReplicaThatIsAvoidedIsAWarning(t *testing.T) {
	for name, fault := range map[string]func() error{
		"bad request": func() error { return seawall.BadRequest(errRefused) },
		"miss":        func() error { return sql.ErrNoRows },
		"slow":        func() error { time.Sleep(200 * time.Millisecond); return nil },
	} {
		withService(t, seawall.Config{}, func(t *testing.T, s *service) {
			set, err := replica.New(s.Command, "a", "b", "c")
			require.NoError(t, err)
			defer set.Close()
			answer := func(address string) error {
				if address == "a" {
					return fault()
				}
				return nil
			}
			s.serveReplicas(set, 15, answer)
			trouble := s.serveReplicas(set, 20, answer)
			require.Len(t, trouble, 1, name)
			require.Len(t, trouble["api@a"], 20, name)
			last := trouble["api@a"][19]
			assert.Equal(t, feed.Warning, last.Level)
			assert.Regexp(t, `^is avoided: it has had \d+ calls?, where an even share is 6\d`, last.String())
		})
	}
}

func TestEqualReplicasAndNewOnesAreNotCalledAvoided(t *testing.T) {
	for _, interval := range []time.Duration{time.Second, 50 * time.Millisecond, 5 * time.Millisecond} {
		withService(t, seawall.Config{}, func(t *testing.T, s *service) {
			set, err := replica.New(s.Command, "a", "b", "c")
			require.NoError(t, err)
			defer set.Close()
			s.interval = interval
			answer := func(string) error { return nil }
			assert.Empty(t, s.serveReplicas(set, 15, answer))
			require.NoError(t, set.Update("a", "b", "c", "d"))
			assert.Empty(t, s.serveReplicas(set, 20, answer))
		})
	}
}
