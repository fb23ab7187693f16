package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/internal/limit"
)

type fakeDNS struct{ answer atomic.Pointer[dnsAnswer] }

type dnsAnswer struct {
	addresses []string
	err       error
}

func (d *fakeDNS) LookupHost(context.Context, string) ([]string, error) {
	if a := d.answer.Load(); a != nil {
		return a.addresses, a.err
	}
	return nil, errors.New("no answer")
}

func (w *world) targetNames() (names []string) {
	for _, t := range w.Report("").Targets {
		names = append(names, t.Cluster+" "+t.Name)
	}
	return names
}

func TestCredentialsAreSentButNeverShown(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var got atomic.Value
		w.serve("a", http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			user, password, _ := r.BasicAuth()
			got.Store(user + " " + password + " " + r.RequestURI)
			http.Error(out, r.RequestURI, http.StatusForbidden)
		}))
		w.read("http://secret1:secret=2@a/feed?token=secret3", "web=secret4@absent?key=secret5", "web=absent?key=secret6")
		assert.Equal(t, "secret1 secret=2 /feed?token=secret3", got.Load())
		assert.Equal(t, []string{"default a/feed", "web absent", "web absent#2"}, w.targetNames())

		shown := w.log.String() + string(message(t, "all", 1, w.Report("")))
		for _, bad := range []string{"http://u:secret/x@a", "http://u:1/secret@a", "http://u:1#secret@a", "http://u:1?secret/x@a/", "http://u:secret%@a", "ftp://u:secret@a"} {
			err := w.SetTargets(bad)
			require.Error(t, err, bad)
			shown += err.Error()
		}
		assert.NotContains(t, shown, "secret")
	})
}

func TestAWrongTargetChangesNothingAndSaysWhy(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.read("a", "http://a/seawall.stream")
		for bad, why := range map[string]string{
			"http://": "target 2: it has no host", "web http://b": "it has a space", "http://b/,http://c/": "a second URL", "w.b=c": `cluster name "w.b"`, "c:99999": "above 65535", "web=b": "b is in two clusters",
		} {
			assert.ErrorContains(t, w.SetTargets("b", bad), why)
		}
		many := make([]string, limit.FleetTargets+1)
		for i := range many {
			many[i] = fmt.Sprint("host", i)
		}
		assert.ErrorContains(t, w.SetTargets(many...), "the limit is 10000 targets")
		assert.Equal(t, []string{"default a"}, w.targetNames())
	})
}

func TestTheTargetsFileIsFollowed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "targets")
	inWorld(t, func(t *testing.T, w *world) {
		save := func(text string) {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			w.wait(5 * time.Second)
		}
		for range 2 { // missing, and then empty
			err := w.WatchTargets(path)
			require.Error(t, err)
			assert.Equal(t, 1, strings.Count(err.Error(), path), err)
			save("")
		}
		save("\uFEFF# caf\xe9\r\n  web = http://a  # first\r\n\r\n\tb\r\n")
		w.read("argument")
		require.NoError(t, w.WatchTargets(path))
		assert.Equal(t, []string{"web a", "default argument", "default b"}, w.targetNames())

		save("# moved\rc\rb\r")
		want := []string{"default argument", "default b", "default c"}
		assert.Equal(t, want, w.targetNames())
		for _, bad := range []string{"b\nftp://d\n", ""} {
			save(bad)
			assert.Equal(t, want, w.targetNames())
		}
		assert.Contains(t, w.log.String(), "line 2: it must start with http://")
	})
}

func TestADNSNameStandsForItsAddresses(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		answer := func(err error, addresses ...string) {
			w.dns.answer.Store(&dnsAnswer{addresses, err})
			w.wait(5 * time.Second)
		}
		w.instance("192.0.2.1")
		w.instance("192.0.2.2")
		w.read("web=dns+http://api.test")
		answer(nil, "192.0.2.1", "2001:db8::1")
		assert.Equal(t, []string{"web 192.0.2.1:80", "web dns+api.test:80"}, w.targetNames())
		answer(nil, "192.0.2.1", "192.0.2.2")
		assert.Equal(t, 2, w.Report("web").Hosts)
		answer(errors.New("timeout"))
		assert.Equal(t, 2, w.Report("web").Hosts)
		assert.Equal(t, "timeout", w.target("dns+api.test:80").Error)
		answer(&net.DNSError{IsNotFound: true})
		assert.Zero(t, w.Report("web").Hosts)

		answer(nil, "192.0.2.1")
		w.read()
		assert.Empty(t, w.targetNames())
	})
}

func FuzzTarget(f *testing.F) {
	f.Add("web=dns+https://", "host:1/path?cluster=a")
	f.Fuzz(func(t *testing.T, before, after string) {
		inWorld(t, func(t *testing.T, w *world) {
			if w.SetTargets(before+"user:hunter2@"+after) == nil {
				w.wait(0)
				assert.NotContains(t, w.log.String()+string(message(t, "all", 1, w.Report(""))), "user:hunter2")
			}
		})
	})
}

func TestAURLThatIsNoFeedSaysSoOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		mux := http.NewServeMux()
		mux.HandleFunc("/metrics", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, "# TYPE up gauge\nup 1\n") })
		mux.HandleFunc("/health", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, `{"status":"UP"}`) })
		w.serve("java", mux)
		w.read("java", "java/metrics", "java/health")
		w.wait(time.Minute)
		assert.Contains(t, w.target("java").Error, "give the feed's path, such as /hystrix.stream")
		assert.Contains(t, w.target("java/metrics").Error, "not a feed")
		assert.Contains(t, w.target("java/health").Error, "not a feed")
		assert.Equal(t, 3, strings.Count(w.log.String(), "\n"), w.log.String())
	})
}

func TestATargetsFileOverTheLimitIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "targets")
	full := "a\n#" + strings.Repeat("x", limit.FleetTargetsBytes-4) + "\n"
	inWorld(t, func(t *testing.T, w *world) {
		require.NoError(t, os.WriteFile(path, []byte(full+"b"), 0o600))
		assert.ErrorContains(t, w.WatchTargets(path), "limit")
		assert.Empty(t, w.targetNames())
		require.NoError(t, os.WriteFile(path, []byte(full), 0o600))
		require.NoError(t, w.WatchTargets(path))
		assert.Equal(t, []string{"default a"}, w.targetNames())
	})
}
