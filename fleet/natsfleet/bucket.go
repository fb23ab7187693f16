package natsfleet

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/seawall-go/seawall/internal/limit"
)

// NATS keeps a bucket in a stream, with a subject for each key.
const (
	streamName = "KV_" + Bucket
	keyPrefix  = "$KV." + Bucket + "."

	description   = "Seawall's settings, by command"
	keptRevisions = 10
	replicas      = 3

	// clockTolerance is how far the server's clock may seem to be from ours before times are corrected.
	clockTolerance = requestTimeout + time.Second
)

// JetStream's error codes.
const (
	codeUnavailable      = 10008
	codeMaxBytesRequired = 10113
	codeOffline          = 10118
)

var (
	errNoJetStream = errors.New("the server, or this account, has no JetStream, which the bucket needs (run nats-server -js)")
	errNoLeader    = errors.New("the bucket has no leader, as when most of its servers are down")
)

// A bucket is the key-value bucket as its stream's leader described it at one moment.
//
// It is read with plain requests to that leader, and is not watched. A watcher hears nothing of a purge, an
// expiry or a restore, and its consumer is lost with the one server that holds it.
type bucket struct {
	conn   *nats.Conn
	stream jetstream.Stream
	info   *jetstream.StreamInfo
	ahead  time.Duration // how far the server's clock is ahead of ours
}

// An entry is the last message of a key.
type entry struct {
	value    string // empty if the key has been deleted
	revision uint64
	written  time.Time // on the server's clock
}

// contents are the entries of a bucket, by key, when it was as info says.
type contents struct {
	info    *jetstream.StreamInfo
	entries map[string]entry
}

func jetStream(conn *nats.Conn) jetstream.JetStream {
	js, _ := jetstream.New(conn) // only an option can make it fail
	return js
}

// openBucket returns [jetstream.ErrStreamNotFound] if there is none.
func openBucket(ctx context.Context, conn *nats.Conn) (*bucket, error) {
	stream, err := request(ctx, conn, func(ctx context.Context) (jetstream.Stream, error) { return jetStream(conn).Stream(ctx, streamName) })
	if err != nil {
		return nil, err
	}
	b := &bucket{conn: conn, stream: stream, info: stream.CachedInfo()}
	if ahead := time.Until(b.info.TimeStamp); !b.info.TimeStamp.IsZero() && ahead.Abs() > clockTolerance {
		b.ahead = ahead
	}
	return b, checkLeader(b.info)
}

// checkLeader refuses the answer of a mere replica, which may be out of date.
func checkLeader(info *jetstream.StreamInfo) error {
	if c := info.Cluster; c != nil && c.Name != "" && c.Leader == "" {
		return errNoLeader
	}
	return nil
}

// createBucket makes a bucket that outlasts one server, or else one with a single copy.
func createBucket(ctx context.Context, conn *nats.Conn) error {
	js := jetStream(conn)
	cfg := jetstream.KeyValueConfig{Bucket: Bucket, Description: description, History: keptRevisions, Replicas: replicas}
	for {
		_, err := request(ctx, conn, func(ctx context.Context) (jetstream.KeyValue, error) { return js.CreateKeyValue(ctx, cfg) })
		switch {
		case err == nil || errors.Is(err, jetstream.ErrBucketExists):
			return nil
		case errors.Is(err, &jetstream.APIError{ErrorCode: codeMaxBytesRequired}) && cfg.MaxBytes == 0:
			cfg.MaxBytes = limit.BucketBytes
		case cfg.Replicas > 1 && !isTemporary(err) && !errors.Is(err, nats.ErrPermissionViolation):
			cfg.Replicas = 1
		default:
			return err
		}
	}
}

// bucketIsListed finds out whether the bucket exists, without the error that JetStream counts if it is asked
// about a missing stream.
func bucketIsListed(ctx context.Context, conn *nats.Conn) (bool, error) {
	js := jetStream(conn)
	_, err := request(ctx, conn, func(ctx context.Context) (string, error) { return js.StreamNameBySubject(ctx, keyPrefix+">") })
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return err == nil, err
}

// replicate gives a bucket that we made with one copy its full number, if there is now a cluster for them.
func (b *bucket) replicate(ctx context.Context) {
	cfg := b.info.Config
	if cfg.Replicas != 1 || cfg.Description != description || b.info.Cluster == nil || b.info.Cluster.Name == "" {
		return
	}
	cfg.Replicas = replicas
	// If this fails, the bucket works as before, and the next write tries again.
	_, _ = request(ctx, b.conn, func(ctx context.Context) (jetstream.Stream, error) { return jetStream(b.conn).UpdateStream(ctx, cfg) })
}

// last is the zero entry for a key that has no message.
func (b *bucket) last(ctx context.Context, key string) (entry, error) {
	_, e, err := b.get(ctx, func(js nats.JetStreamContext, within nats.JSOpt) (*nats.RawStreamMsg, error) {
		return js.GetLastMsg(streamName, keyPrefix+key, within)
	})
	return e, err
}

// at is the same for a revision.
func (b *bucket) at(ctx context.Context, revision uint64) (key string, _ entry, _ error) {
	return b.get(ctx, func(js nats.JetStreamContext, within nats.JSOpt) (*nats.RawStreamMsg, error) {
		return js.GetMsg(streamName, revision, within)
	})
}

// get uses the client's older API, because the newer one always lets any replica answer.
func (b *bucket) get(ctx context.Context, ask func(nats.JetStreamContext, nats.JSOpt) (*nats.RawStreamMsg, error)) (key string, _ entry, _ error) {
	js, err := b.conn.JetStream()
	if err != nil {
		return "", entry{}, err
	}
	m, err := request(ctx, b.conn, func(ctx context.Context) (*nats.RawStreamMsg, error) { return ask(js, nats.Context(ctx)) })
	switch {
	case errors.Is(err, nats.ErrMsgNotFound):
		return "", entry{}, nil
	case err != nil:
		return "", entry{}, err
	}
	return strings.TrimPrefix(m.Subject, keyPrefix), entry{string(m.Data), m.Sequence, m.Time}, nil
}

// put deletes the key if value is empty. It fails if the key's last revision is no longer the one given.
func (b *bucket) put(ctx context.Context, key, value string, revision uint64) error {
	_, err := request(ctx, b.conn, func(ctx context.Context) (uint64, error) {
		kv, err := jetStream(b.conn).KeyValue(ctx, Bucket)
		switch {
		case err != nil:
			return 0, err
		case value == "":
			return 0, kv.Delete(ctx, key, jetstream.LastRevision(revision))
		default:
			return kv.Update(ctx, key, []byte(value), revision)
		}
	})
	return err
}

// read returns the bucket's contents. Given the last that were read, it asks only for what has changed.
func (b *bucket) read(ctx context.Context, old contents) (contents, error) {
	if old.info != nil && sameState(old.info, b.info) {
		return old, nil
	}
	info, err := request(ctx, b.conn, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return b.stream.Info(ctx, jetstream.WithSubjectFilter(keyPrefix+">"))
	})
	if err == nil {
		err = checkLeader(info)
	}
	if err != nil {
		return old, err
	}
	known, err := b.catchUp(ctx, old, info)
	if err != nil {
		return old, err
	}
	now := contents{info, map[string]entry{}}
	for subject := range info.State.Subjects {
		key := strings.TrimPrefix(subject, keyPrefix)
		e, ok := known[key]
		if !ok {
			if e, err = b.last(ctx, key); err != nil {
				return old, err
			}
		}
		now.entries[key] = e
	}
	return now, nil
}

func sameState(a, b *jetstream.StreamInfo) bool {
	return a.Created.Equal(b.Created) && a.State.LastSeq == b.State.LastSeq && a.State.Msgs == b.State.Msgs && a.State.LastTime.Equal(b.State.LastTime)
}

// catchUp applies the newer messages to old entries. It returns none if the stream no longer has the history
// that they came from, or if to read each key would be less work.
func (b *bucket) catchUp(ctx context.Context, old contents, info *jetstream.StreamInfo) (map[string]entry, error) {
	if len(old.entries) == 0 {
		return nil, nil
	}
	from, to := old.info.State.LastSeq, info.State.LastSeq
	if to < from || to-from >= uint64(len(info.State.Subjects)) {
		return nil, nil
	}
	entries := maps.Clone(old.entries)
	for revision := from; revision <= to; revision++ {
		key, e, err := b.at(ctx, revision)
		if err != nil || revision == from && !e.written.Equal(old.info.State.LastTime) {
			return nil, err
		}
		entries[key] = e
	}
	return entries, nil
}

// isTemporary holds for a lost race with another writer, and for what a cluster says while it elects a leader.
func isTemporary(err error) bool {
	for _, target := range []error{
		jetstream.ErrKeyRevisionMismatch, jetstream.ErrNoStreamResponse, jetstream.ErrBucketNotFound, errNoLeader,
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrDisconnected, nats.ErrReconnectBufExceeded,
		&jetstream.APIError{ErrorCode: codeUnavailable}, &jetstream.APIError{ErrorCode: codeOffline}, &nats.APIError{ErrorCode: codeUnavailable},
	} {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}
