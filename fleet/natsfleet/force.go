package natsfleet

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.yaml.in/yaml/v3"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
)

const (
	settingsVersion = 1
	keptRevisions   = 10
)

// Force sets a command's mode on every instance that has joined, or will, and keeps its other settings in the
// bucket. The zero Mode lifts that. It reports whether the bucket had a mode for the command, and makes
// the bucket if there is none.
func Force(ctx context.Context, conn *nats.Conn, command string, mode seawall.Mode) (wasForced bool, _ error) {
	if err := checkOverride(command, mode); err != nil {
		return false, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return false, err
	}
	bucket, err := js.KeyValue(ctx, Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: Bucket, Description: "Seawall's settings, by command", History: keptRevisions})
	}
	if err != nil {
		return false, explain(err)
	}
	for {
		// Someone else's change in between shows as a key that exists.
		if wasForced, err := setMode(ctx, bucket, Key(command), mode); !errors.Is(err, jetstream.ErrKeyExists) {
			return wasForced, err
		}
	}
}

// checkOverride refuses what every instance would.
func checkOverride(command string, mode seawall.Mode) error {
	eng := seawall.New(nil)
	defer eng.Close()
	return eng.Override(command, seawall.Config{Mode: mode})
}

func setMode(ctx context.Context, bucket jetstream.KeyValue, key string, mode seawall.Mode) (wasForced bool, _ error) {
	entry, err := bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		value, err := withMode(nil, mode)
		if value != nil {
			_, err = bucket.Create(ctx, key, value)
		}
		return false, err
	} else if err != nil {
		return false, err
	}

	old, _ := config.ParseCommand(entry.Value()) // a wrong value forces nothing
	wasForced = old.Mode != 0
	switch value, err := withMode(entry.Value(), mode); {
	case err != nil:
		return false, fmt.Errorf("the value of %s in the bucket %s: %w", key, Bucket, err)
	case value == nil:
		return wasForced, bucket.Delete(ctx, key, jetstream.LastRevision(entry.Revision()))
	default:
		_, err = bucket.Update(ctx, key, value, entry.Revision())
		return wasForced, err
	}
}

// withMode edits a command's settings, and returns nil if none are left. It fails if instances would
// refuse the result, and so would not obey the mode.
func withMode(value []byte, mode seawall.Mode) ([]byte, error) {
	var old map[string]any
	if err := yaml.Unmarshal(value, &old); err != nil {
		return nil, err
	}
	settings := map[string]any{"version": settingsVersion}
	maps.Copy(settings, old)
	if settings["mode"] = mode.String(); mode == 0 {
		delete(settings, "mode")
	}
	if len(settings) == 1 {
		return nil, nil
	}
	value, err := yaml.Marshal(settings)
	if err == nil {
		_, err = config.ParseCommand(value)
	}
	return value, err
}

// explain names the usual cause of a request that nobody answers.
func explain(err error) error {
	if errors.Is(err, nats.ErrNoResponders) {
		return fmt.Errorf("the server has no JetStream, which the bucket needs (run nats-server -js): %w", err)
	}
	return err
}
