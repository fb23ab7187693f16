package natsfleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
)

// recheckInterval is how often a watched bucket is checked for having been replaced.
const recheckInterval = 15 * time.Second

// A follower keeps an engine's overrides the same as the bucket. While it cannot read that, they stay.
type follower struct {
	conn     *nats.Conn
	eng      *seawall.Engine
	problems *problemLog
	values   map[string]string // the last seen for each key
	tried    chan struct{}     // closed once the bucket has been read, or found to be out of reach
	noteTry  func()
}

func newFollower(conn *nats.Conn, eng *seawall.Engine) *follower {
	f := &follower{conn: conn, eng: eng, values: map[string]string{}, tried: make(chan struct{})}
	f.problems = &problemLog{log: eng.Logger(), message: "cannot read the fleet's settings"}
	f.noteTry = sync.OnceFunc(func() { close(f.tried) })
	return f
}

func (f *follower) run(ctx context.Context) {
	for {
		// There is no bucket until someone has something to put in it.
		if f.conn.IsConnected() {
			if err := f.watch(ctx); ctx.Err() == nil && !errors.Is(err, jetstream.ErrBucketNotFound) {
				f.problems.note(err)
			}
		}
		f.noteTry()
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return
		}
	}
}

// watch returns when the connection or the bucket is no longer the one that it began with, because a
// watcher would then wait for revisions that may never come.
func (f *follower) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reconnects := f.conn.Stats().Reconnects
	bucket, created, err := f.open(ctx)
	if err != nil {
		return err
	}
	watcher, err := bucket.WatchAll(ctx)
	if err != nil {
		return err
	}

	ticker, checked := time.NewTicker(retryInterval), time.Now()
	defer ticker.Stop()
	for present := map[string]bool{}; ; {
		select {
		case entry, ok := <-watcher.Updates():
			switch {
			case !ok:
				return nil
			case entry == nil:
				f.liftAllBut(present)
				f.problems.note(nil)
				f.noteTry()
			default:
				present[entry.Key()] = true
				f.apply(entry.Key(), string(entry.Value()))
			}
		case <-ticker.C:
			if f.conn.Stats().Reconnects != reconnects {
				return nil
			}
			if time.Since(checked) >= recheckInterval && f.conn.IsConnected() {
				if _, now, err := f.open(ctx); err != nil || !now.Equal(created) {
					return err
				}
				checked = time.Now()
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func (f *follower) open(ctx context.Context) (_ jetstream.KeyValue, created time.Time, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	js, err := jetstream.New(f.conn)
	if err != nil {
		return nil, created, err
	}
	bucket, err := js.KeyValue(ctx, Bucket)
	if err != nil {
		return nil, created, explain(err)
	}
	status, err := bucket.Status(ctx)
	if status, ok := status.(*jetstream.KeyValueBucketStatus); ok {
		created = status.StreamInfo().Created
	}
	return bucket, created, err
}

// liftAllBut catches up with deletions that left no marker.
func (f *follower) liftAllBut(present map[string]bool) {
	for key := range f.values {
		if !present[key] {
			f.apply(key, "")
		}
	}
}

// apply takes "" for a key that has been deleted. A bad value leaves the last good one in force.
func (f *follower) apply(key, value string) {
	if f.values[key] == value {
		return
	}
	if f.values[key] = value; value == "" {
		delete(f.values, key)
	}
	var cfg seawall.Config
	command, err := commandOf(key)
	if err == nil && value != "" {
		cfg, err = config.ParseCommand([]byte(value))
	}
	if err == nil {
		err = f.eng.Override(command, cfg)
	}
	if err != nil {
		f.eng.Logger().Warn("refused the fleet's settings", "key", key, "error", err)
	} else {
		f.eng.Logger().Info("applied the fleet's settings", "command", command, "settings", value)
	}
}
