package natsfleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/seawall-go/seawall"
)

// storeTimeout is long enough for a cluster to elect a new leader.
const storeTimeout = 20 * time.Second

// A Store holds the overrides that every joined instance obeys, now or later. It is safe for concurrent use.
// Its methods keep trying for up to 20 s while a cluster elects a leader, and fail within a few seconds if
// NATS itself is down.
type Store struct{ link *link }

// NewStore returns the store in conn's bucket. The bucket is made when the first override is set.
func NewStore(conn *nats.Conn) *Store { return &Store{&link{conn: conn}} }

// Close releases what the store holds. The caller's connection stays open.
func (s *Store) Close() { s.link.close() }

// Overrides lists those in force, in order of name. A value that instances refuse is listed with no
// settings, and with a note that says why.
func (s *Store) Overrides(ctx context.Context) (overrides []seawall.Override, _ error) {
	err := s.retry(ctx, func(ctx context.Context) error {
		b, err := openBucket(ctx, s.link.current())
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		all, err := b.read(ctx, contents{})
		overrides = nil
		for key, e := range all.entries {
			overrides = append(overrides, listEntry(key, e, b.ahead)...)
		}
		return err
	})
	slices.SortStableFunc(overrides, func(a, b seawall.Override) int { return strings.Compare(a.Command, b.Command) })
	return overrides, err
}

// listEntry gives a wrong value as one override with no settings, so that an operator can see and lift it.
func listEntry(key string, e entry, ahead time.Duration) (all seawall.Overrides) {
	command, err := commandOf(key)
	if err == nil {
		all, err = decodeEntry(command, e, ahead)
	}
	if err != nil && e.value != "" {
		note := "refused: " + strings.ReplaceAll(err.Error(), "\n", "; ")
		return seawall.Overrides{{Command: cmp.Or(command, key), Set: e.written, Fleet: true, Note: note}}
	}
	return all
}

// Update stores what edit makes of a command's overrides, in one step. Edit runs again if someone else
// writes in between.
func (s *Store) Update(ctx context.Context, command string, edit func(seawall.Overrides) seawall.Overrides) error {
	if err := (seawall.Override{Command: command}).Validate(); err != nil {
		return err
	}
	u := &storeUpdate{link: s.link, command: command, edit: edit}
	switch err := s.retry(ctx, u.try); {
	case !isTemporary(err) && !errors.Is(err, errDown):
		return err
	case u.unconfirmed != nil:
		return fmt.Errorf("the change to %.60q was sent but not confirmed, so list the overrides to be sure: %w", command, err)
	default:
		return fmt.Errorf("the overrides of %.60q have not changed: %w", command, err)
	}
}

// A storeUpdate is one call of Update, over all its tries.
type storeUpdate struct {
	link    *link
	command string
	edit    func(seawall.Overrides) seawall.Overrides
	// unconfirmed is a value that was sent but not acknowledged, so that it may have been stored.
	unconfirmed *string
}

func (u *storeUpdate) try(ctx context.Context) error {
	conn := u.link.current()
	var old entry
	var ahead time.Duration
	b, err := openBucket(ctx, conn)
	if err == nil {
		old, err = b.last(ctx, Key(u.command))
		ahead = b.ahead
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	if u.unconfirmed != nil && *u.unconfirmed == old.value {
		return nil
	}

	value, err := u.edited(old, ahead)
	switch {
	case err != nil || value == "" && old.value == "":
		return err
	case b == nil:
		if err := createBucket(ctx, conn); err != nil {
			return err
		}
		return jetstream.ErrBucketNotFound // the next try finds it
	}
	if err := b.put(ctx, Key(u.command), value, old.revision); err != nil {
		if !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			u.unconfirmed = &value
		}
		return err
	}
	b.replicate(ctx)
	return nil
}

// edited returns the value that is to replace old.
func (u *storeUpdate) edited(old entry, ahead time.Duration) (string, error) {
	all := slices.DeleteFunc(u.edit(listEntry(Key(u.command), old, ahead)), isEmpty)
	for i := range all {
		all[i].Command = u.command
	}
	if err := validate(all); err != nil {
		return "", err
	}
	return encodeValue(all, ahead)
}

// retry calls try until it succeeds, fails for good, or runs out of time.
func (s *Store) retry(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for wait := 5 * time.Millisecond; ; wait = min(2*wait, retryInterval/4) {
		if err := awaitConnection(ctx, s.link); err != nil {
			return err
		}
		err := try(ctx)
		if !isTemporary(err) {
			return err
		}
		select {
		case <-time.After(rand.N(wait)):
		case <-ctx.Done():
			return err
		}
	}
}
