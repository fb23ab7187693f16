package stream

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
)

// defaultQueue is how many values may wait for a subscriber. A queue takes memory only as it fills.
const defaultQueue = 16384

// A Topic fans values about commands out to subscribers.
type Topic[T any] struct {
	hub    *Hub
	chunks sync.Pool // of *[]T

	mu     sync.Mutex                             // serializes changes to queues
	queues atomic.Pointer[map[string][]*queue[T]] // by command, "" for all; copied on write, nil when empty
}

// NewTopic returns a topic whose subscriptions belong to hub.
func NewTopic[T any](hub *Hub) *Topic[T] {
	size := max(chunkBytes/max(int(reflect.TypeFor[T]().Size()), 1), 1)
	return &Topic[T]{hub: hub, chunks: sync.Pool{New: func() any { return new(make([]T, 0, size)) }}}
}

// Watched reports whether anyone would get a value about command, so that publishers can skip making it.
func (t *Topic[T]) Watched(command string) bool {
	queues := t.queues.Load()
	return queues != nil && (len((*queues)[""]) > 0 || len((*queues)[command]) > 0)
}

// Publish queues values about command for its subscribers. It runs no handler, and so may be called
// under a lock.
func (t *Topic[T]) Publish(command string, values ...T) {
	queues := t.queues.Load()
	if queues == nil {
		return
	}
	for _, q := range (*queues)[""] {
		q.push(values)
	}
	if command != "" {
		for _, q := range (*queues)[command] {
			q.push(values)
		}
	}
}

// Feed returns the subscribers' side of the topic, for one command or, given "", for all.
func (t *Topic[T]) Feed(command string) Feed[T] {
	return Feed[T]{topic: t, command: command, size: defaultQueue}
}

func (t *Topic[T]) edit(command string, change func([]*queue[T]) []*queue[T]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	queues := map[string][]*queue[T]{}
	if old := t.queues.Load(); old != nil {
		queues = maps.Clone(*old)
	}
	if queues[command] = change(slices.Clone(queues[command])); len(queues[command]) == 0 {
		delete(queues, command)
	}
	if len(queues) == 0 {
		t.queues.Store(nil)
	} else {
		t.queues.Store(&queues)
	}
}

// A Feed is a source of values to subscribe to.
type Feed[T any] struct {
	topic   *Topic[T]
	command string
	size    int
}

// WithQueue returns the feed with room for size waiting values in place of 16,384.
func (f Feed[T]) WithQueue(size int) Feed[T] {
	f.size = max(size, 1)
	return f
}

// Subscribe calls handle with each value published from now on, one at a time on a goroutine of its
// own, until ctx ends or the subscription or its hub is closed. The name identifies it in logs.
func (f Feed[T]) Subscribe(ctx context.Context, name string, handle func(T)) (*Subscription, error) {
	ctx, cancel := context.WithCancel(ctx)
	s := &Subscription{hub: f.topic.hub, name: name, cancel: cancel, done: make(chan struct{})}
	q := &queue[T]{Subscription: s, size: f.size, handle: handle, pool: &f.topic.chunks, wake: make(chan struct{}, 1)}
	s.discard = func() { s.drop(q.empty()) }
	if err := s.hub.add(s); err != nil {
		cancel()
		return nil, err
	}
	f.topic.edit(f.command, func(queues []*queue[T]) []*queue[T] { return append(queues, q) })
	go func() {
		defer func() {
			f.topic.edit(f.command, func(queues []*queue[T]) []*queue[T] {
				return slices.DeleteFunc(queues, func(other *queue[T]) bool { return other == q })
			})
			q.close()
			s.hub.remove(s)
			cancel()
			close(s.done)
		}()
		q.serve(ctx)
	}()
	return s, nil
}
