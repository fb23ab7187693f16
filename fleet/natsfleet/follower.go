package natsfleet

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/setting"
)

// missesBeforeLifting is how many times in a row the bucket must be missing before it is taken to be
// deleted. A server that is starting can say so wrongly.
const missesBeforeLifting = 3

// A follower keeps an engine's fleet overrides the same as the bucket. While it cannot read that, they stay.
type follower struct {
	link       *link
	eng        *seawall.Engine
	problems   *problemLog
	applied    contents
	misses     int
	mayNotList bool // NATS has denied it the list of streams
}

func newFollower(link *link, eng *seawall.Engine) *follower {
	return &follower{link: link, eng: eng, problems: &problemLog{log: eng.Logger(), message: "cannot read the fleet's settings"}}
}

// refresh reads the bucket once, and logs why it could not.
func (f *follower) refresh(ctx context.Context) {
	if err := f.poll(ctx); ctx.Err() == nil {
		f.problems.note(err)
	}
}

func (f *follower) poll(ctx context.Context) error {
	conn := f.link.current()
	if !conn.IsConnected() {
		return nil // the connection tells of that itself
	}
	b, err := f.open(ctx, conn)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if f.misses++; f.misses >= missesBeforeLifting {
			f.apply(contents{}, 0)
		}
		return nil
	}
	if f.misses = 0; err != nil {
		return err
	}
	now, err := b.read(ctx, f.applied)
	if err == nil && now.info != f.applied.info {
		f.apply(now, b.ahead)
	}
	return err
}

// open waits for a missing bucket by listing the streams, if it may.
func (f *follower) open(ctx context.Context, conn *nats.Conn) (*bucket, error) {
	if f.misses > 0 && !f.mayNotList {
		listed, err := bucketIsListed(ctx, conn)
		if err == nil && !listed {
			return nil, jetstream.ErrStreamNotFound
		}
		f.mayNotList = errors.Is(err, nats.ErrPermissionViolation)
	}
	return openBucket(ctx, conn)
}

// apply leaves the last good value of a key in force if its new one is wrong.
func (f *follower) apply(now contents, ahead time.Duration) {
	set := func(key string, e entry) {
		if err := f.set(key, e, ahead); err != nil {
			f.eng.Logger().Warn("refused the fleet's settings", "key", key, "error", err)
		}
	}
	for key, e := range now.entries {
		if old := f.applied.entries[key]; e.value != "" && (e.value != old.value || !e.written.Equal(old.written)) {
			set(key, e)
		}
	}
	for _, o := range f.eng.Overrides() {
		if key := Key(o.Command); o.Fleet && now.entries[key].value == "" {
			set(key, entry{})
		}
	}
	f.applied = now
}

func (f *follower) set(key string, e entry, ahead time.Duration) error {
	command, err := commandOf(key)
	if err != nil {
		return err
	}
	all, err := decodeEntry(command, e, ahead)
	if err != nil {
		return err
	}
	if strings.Contains(e.value, "learn_latency:") { // config.ParseCommand drops it, and gives no warnings
		f.eng.Logger().Warn("the fleet's settings have learn_latency, which no longer exists and is ignored", "command", command)
	}
	update := func(edit func(seawall.Overrides) seawall.Overrides) error {
		return f.eng.UpdateOverrides(command, true, edit)
	}
	if err = update(func(seawall.Overrides) seawall.Overrides { return all }); err == nil || !strings.Contains(e.value, setPrefix) {
		return err
	}
	// One section that does not suit this instance must not keep a force from being set or lifted. Err tells of it.
	stored := func(key string) bool {
		return slices.ContainsFunc(all, func(o seawall.Override) bool { return setting.Has(o.Config, key) })
	}
	_ = update(func(old seawall.Overrides) seawall.Overrides {
		for i := range old {
			_, old[i].Config = setting.Split(old[i].Config, stored)
		}
		return old
	})
	for _, o := range all {
		_ = update(func(old seawall.Overrides) seawall.Overrides { return old.With(o) })
	}
	return err
}
