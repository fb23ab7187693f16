package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall/internal/filewatch"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream/rx"
)

const lookupInterval = 5 * time.Second

var (
	errClosed         = errors.New("fleet: closed")
	errTooManyTargets = fmt.Errorf("the limit is %d targets", limit.FleetTargets)
)

// targetLists are the lists that targets come from: code, each file and each DNS name. An endpoint is followed
// while any has it. Take mu before Fleet.mu.
type targetLists struct {
	mu        sync.Mutex
	lists     map[any][]endpoint
	following map[endpoint]context.CancelFunc
}

// SetTargets replaces the targets from the last call. Each is a URL or CLUSTER=URL, of a Seawall, Hystrix or
// Turbine feed; with no path, /seawall.stream. A URL that starts with "dns+" stands for every address of its
// host name. If any target is wrong, nothing changes.
func (f *Fleet) SetTargets(targets ...string) error {
	endpoints, err := parseTargets("target", targets)
	if err != nil {
		return err
	}
	return f.setList(f.life, nil, endpoints)
}

// WatchTargets adds the targets in a file, one to a line, and follows it until the fleet closes. Comments
// start with "#". A version of the file that is wrong is logged and shown in reports, and changes nothing.
func (f *Fleet) WatchTargets(path string) error {
	started := false
	watcher, err := filewatch.Start(path, limit.FleetTargetsBytes, func(data []byte, err error) error {
		if err == nil {
			err = f.setFile(path, data)
		}
		if err != nil && started && f.life.Err() == nil {
			f.options.Logger.Warn("keeping the last targets", "error", err)
		}
		f.locked(func() {
			if delete(f.fileErrors, path); err != nil && started {
				f.fileErrors[path] = clip(err.Error())
			}
		})
		started = true
		return err
	})
	if err != nil {
		return err
	}
	f.workers.Go(func() {
		<-f.life.Done()
		watcher.Close()
	})
	return nil
}

// setFile names the file in its errors, as the watcher does in its own.
func (f *Fleet) setFile(path string, data []byte) error {
	endpoints, err := parseTargetsFile(data)
	if err == nil {
		err = f.setList(f.life, path, endpoints)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// setList replaces one list, unless ctx has ended.
func (f *Fleet) setList(ctx context.Context, key any, endpoints []endpoint) error {
	l := &f.lists
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil {
		return errClosed
	}
	lists := map[any][]endpoint{}
	maps.Copy(lists, l.lists)
	lists[key] = endpoints
	wanted, err := wantedBy(lists)
	if err != nil {
		return err
	}
	l.lists = lists

	f.mu.Lock()
	defer f.mu.Unlock()
	following := map[endpoint]context.CancelFunc{}
	for _, e := range wanted {
		following[e] = l.following[e]
		delete(l.following, e)
	}
	for _, stop := range l.following {
		stop()
	}
	for _, e := range wanted {
		if following[e] == nil {
			if following[e] = f.follow(e); following[e] == nil {
				delete(following, e)
				err = errTooManyTargets
			}
		}
	}
	l.following = following
	return err
}

// wantedBy lists each endpoint once, and drops from lists the addresses of DNS names that are no longer wanted.
func wantedBy(lists map[any][]endpoint) (wanted []endpoint, _ error) {
	all := slices.Concat(slices.Collect(maps.Values(lists))...)
	maps.DeleteFunc(lists, func(key any, _ []endpoint) bool {
		name, isName := key.(endpoint)
		return isName && !slices.Contains(all, name)
	})
	clusters := map[[3]string]string{}
	for _, list := range lists {
		for _, e := range list {
			key := [...]string{e.url, e.lookup, e.address}
			if cluster, seen := clusters[key]; !seen {
				clusters[key], wanted = e.cluster, append(wanted, e)
			} else if cluster != e.cluster {
				return nil, fmt.Errorf("%s%s is in two clusters, %s and %s", e.lookup, e.name, cluster, e.cluster)
			}
		}
	}
	if len(wanted) > limit.FleetTargets {
		return nil, errTooManyTargets
	}
	return wanted, nil
}

// follow starts on an endpoint, or returns nil if there is no room. Both locks are held, for the result too.
func (f *Fleet) follow(e endpoint) (stop context.CancelFunc) {
	name := e.name
	if e.lookup != "" {
		name = "dns+" + net.JoinHostPort(e.lookup, e.port) + e.name
	}
	t := f.add(name, e.cluster)
	if t == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(f.life)
	if e.lookup == "" {
		f.workers.Go(func() { (&reader{fleet: f, target: t, endpoint: e}).run(ctx) })
	} else {
		t.Kind = kindDNS
		looked := rx.Tick(ctx, lookupInterval, time.Now).DoOnNext(func(any) { f.lookUp(ctx, t, e) })
		f.workers.Go(func() { <-looked })
	}
	return func() {
		cancel()
		if e.address != "" {
			f.noteDeparture(t)
		}
		f.remove(t)
	}
}

// lookUp keeps the last addresses if DNS fails, but not if it says that there are none.
func (f *Fleet) lookUp(ctx context.Context, t *target, name endpoint) {
	lookup, cancel := context.WithTimeout(ctx, lookupInterval)
	defer cancel()
	addresses, err := f.options.Resolver.LookupHost(lookup, name.lookup)
	if dns, ok := errors.AsType[*net.DNSError](err); err == nil || ok && dns.IsNotFound {
		err = errors.Join(err, f.setList(ctx, name, expand(name, addresses)))
	}
	f.locked(func() {
		switch {
		case ctx.Err() != nil:
		case err != nil:
			f.setState(t, stateDown, err.Error())
		default:
			f.setState(t, stateUp, "")
		}
	})
}

// expand uses IPv6 addresses only if there are no others, so that a host with both is not counted twice.
func expand(name endpoint, addresses []string) []endpoint {
	var v4, v6 []endpoint
	for _, address := range addresses {
		if net.ParseIP(address).To4() != nil {
			v4 = append(v4, name.at(address))
		} else {
			v6 = append(v6, name.at(address))
		}
	}
	if v4 == nil {
		return v6
	}
	return v4
}
