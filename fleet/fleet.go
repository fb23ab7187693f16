package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/reactivex/rxgo/v2"

	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream/rx"
)

// DefaultCluster holds the hosts that name no other.
const DefaultCluster = "default"

// DefaultExpiry is the default for [Options].Expiry.
const DefaultExpiry = 10 * time.Second

const (
	sweepInterval = time.Second
	updateQueue   = 64
)

// Options configure a [Fleet]. The zero value is fine.
type Options struct {
	// Expiry is how long a host may be silent before it leaves the view. Zero means 10 s.
	Expiry time.Duration
	// Transport fetches feeds, for example with a client certificate. Nil means one like [http.DefaultTransport].
	Transport *http.Transport
	// Resolver looks up "dns+" targets. Nil means [net.DefaultResolver].
	Resolver Resolver
	// Logger hears when a target fails or recovers. Nil means [slog.Default].
	Logger *slog.Logger
}

// A Resolver finds the addresses of a name, as a [net.Resolver] does.
type Resolver interface {
	LookupHost(ctx context.Context, host string) ([]string, error)
}

// A Fleet is many hosts seen as one. It is a [feed.Fleet], and is safe for concurrent use.
type Fleet struct {
	options  Options
	instance string
	life     context.Context
	end      context.CancelFunc
	updates  chan rxgo.Item // of *update
	workers  sync.WaitGroup
	batches  sync.Pool // of *batch
	large    largeFeeds
	views    views
	lists    targetLists

	mu         sync.Mutex
	targets    map[string]*target    // by name
	publishers map[string]*publisher // by instance
	departures map[string]departure  // by name
	fileErrors map[string]string     // why the last edit of a targets file was refused, by path
	table      table
}

// New starts a fleet with no hosts, which runs until Close. The options may be nil.
func New(options *Options) *Fleet {
	f := &Fleet{instance: rand.Text(), updates: make(chan rxgo.Item, updateQueue), large: make(largeFeeds, limit.FleetLargeFeeds)}
	f.targets, f.publishers, f.views.byCluster = map[string]*target{}, map[string]*publisher{}, map[string]*view{}
	f.departures, f.fileErrors = map[string]departure{}, map[string]string{}
	f.batches.New = func() any { return new(batch) }
	if options != nil {
		f.options = *options
	}
	o := &f.options
	o.Expiry, o.Logger = cmp.Or(max(o.Expiry, 0), DefaultExpiry), cmp.Or(o.Logger, slog.Default())
	o.Resolver = cmp.Or[Resolver](o.Resolver, net.DefaultResolver)
	o.Transport = cmp.Or(o.Transport, &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true})
	f.table = newTable(o.Expiry)
	f.life, f.end = context.WithCancel(context.Background())

	// Readers decode on their own goroutines, and what they make is folded here, one at a time.
	inputs := []rxgo.Observable{rxgo.FromChannel(f.updates), rx.Tick(f.life, sweepInterval, time.Now)}
	folded := rxgo.Merge(inputs, rxgo.WithContext(f.life)).DoOnNext(f.fold)
	f.workers.Go(func() { <-folded })
	return f
}

// Close disconnects from every target, and ends the fleet's feeds.
func (f *Fleet) Close() {
	f.lists.mu.Lock()
	f.end()
	f.lists.mu.Unlock()
	f.workers.Wait()
}

// Done is closed when the fleet is.
func (f *Fleet) Done() <-chan struct{} { return f.life.Done() }

func (f *Fleet) send(ctx context.Context, u *update) { rxgo.Of(u).SendContext(ctx, f.updates) }

func (f *Fleet) fold(item any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if u, ok := item.(*update); ok {
		if f.apply(u, now); u.batch != nil {
			f.batches.Put(u.batch)
		}
	} else {
		f.sweepPublishers(now)
		f.table.sweep(now)
	}
}

// apply decides whether an update counts, and passes it to the table. f.mu is held.
func (f *Fleet) apply(u *update, now time.Time) {
	t, h := u.target, f.table.hosts[u.instance]
	if u.message != nil {
		if t = f.publisher(u, now); t == nil {
			return
		}
	}
	if t.removed {
		return
	}
	t.Skipped.Malformed += u.malformed
	if twin := f.twinOf(t, u.instance); twin != "" {
		f.setState(t, stateDuplicate, "the same instance as "+twin)
		t.hangUp()
		return
	}
	if t.host != nil && t.host != h && t.host.target == t { // it has restarted
		t.host.silence()
		u.restarted = true
	}
	if u.message != nil || t.State == stateDuplicate {
		f.setState(t, stateUp, "")
	}
	t.Skipped.OverLimit += f.table.apply(t, u, now)
	t.Kind, t.ReloadError = u.kind, t.host.tick.Reloads.Error
	if u.message != nil && u.message.Leaving {
		f.remove(t)
	}
}

// twinOf names what already speaks for an instance, if that is not t. f.mu is held.
func (f *Fleet) twinOf(t *target, instance string) string {
	switch h := f.table.hosts[instance]; {
	case instance == f.instance:
		return "this fleet"
	case h != nil && h.target != t && h.target.State == stateUp && !h.target.removed:
		return h.target.Name
	default:
		return ""
	}
}
