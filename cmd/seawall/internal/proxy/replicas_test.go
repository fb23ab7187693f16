package proxy_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/cmd/seawall/internal/proxy"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/stream"
)

// startReplica returns the address of a server. With no handler, that address refuses connections.
func startReplica(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	if t.Cleanup(server.Close); handler == nil {
		server.Close()
	}
	return server.Listener.Addr().String()
}

func listOf(addresses ...string) string {
	return "upstream: [http://" + strings.Join(addresses, ", http://") + "]"
}

func (r *rig) commands() (names []string) {
	for _, cmd := range r.eng.Commands() {
		names = append(names, cmd.Name())
	}
	return names
}

func TestAnyUploadGoesPastAReplicaThatIsDown(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Host, " ", len(body))
	}
	for _, kind := range [][2]string{{"on", "http"}, {"off", "http"}, {"on", "h2c"}} {
		guard, scheme := kind[0], kind[1]
		for _, size := range []int{0, 10, 100_000} {
			list := strings.ReplaceAll(listOf(startReplica(t, nil), startReplica(t, nil), "UPSTREAM"), "http", scheme)
			r := start(t, seawall.Config{}, echo, "name: all, guard: "+guard+", "+list)
			for range 10 {
				_, answer := r.send("POST /", strings.Repeat("x", size), fmt.Sprint("Content-Length: ", size))
				require.Equal(t, fmt.Sprint("front.test ", size), answer)
			}
			if guard == "off" {
				assert.Empty(t, r.commands())
			} else {
				assert.Zero(t, r.total("all", stream.Failure))
			}
		}
	}
}

func TestARedirectFromAnyReplicaStaysBehindTheProxy(t *testing.T) {
	redirect := func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, fmt.Sprint("http://", r.Context().Value(http.LocalAddrContextKey), "/login"), http.StatusFound)
	}
	r := start(t, seawall.Config{}, redirect, "name: all, "+listOf("UPSTREAM", startReplica(t, redirect)))
	for range 20 {
		resp, _ := r.send("GET /", "")
		require.Equal(t, "/login", resp.Header.Get("Location"))
	}
}

func TestOneFailingPathEjectsNoReplica(t *testing.T) {
	good := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/poison" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
	a, b := startReplica(t, good), startReplica(t, good)
	r := start(t, seawall.Config{}, good, "name: all, "+listOf(a, b))
	round := func() int {
		for range 5 {
			r.status("GET /poison", "")
		}
		return r.status("GET /fine", "")
	}
	for range 20 {
		require.Equal(t, http.StatusOK, round())
	}
	for _, address := range []string{a, b} {
		assert.Zero(t, r.eng.Command("all@" + address).Status().Breaker.Entered[breaker.Open])
	}
}

func TestAReloadKeepsTheReplicasThatStay(t *testing.T) {
	a, b, c := startReplica(t, echoTarget), startReplica(t, echoTarget), startReplica(t, echoTarget)
	r := start(t, seawall.Config{}, echoTarget, "name: all, "+listOf(a, b))
	kept := r.eng.Command("all@" + b)

	require.NoError(t, r.SetRoutes(r.parse("name: all, "+listOf(b, c))))
	assert.ElementsMatch(t, []string{"all", "all@" + b, "all@" + c}, r.commands())
	assert.Same(t, kept, r.eng.Command("all@"+b))

	long := "name: " + strings.Repeat("x", 250) + ", prefix: /x, " + listOf(a, b)
	require.ErrorContains(t, r.SetRoutes(r.parse("name: all, "+listOf(a, b), long)), "over the limit")
	assert.ElementsMatch(t, []string{"all", "all@" + b, "all@" + c}, r.commands())

	require.NoError(t, r.SetRoutes(r.parse("name: all, upstream: http://"+a)))
	assert.Equal(t, []string{"all"}, r.commands())
	assert.Equal(t, http.StatusOK, r.status("GET /", ""))
}

// loopbackResolver asks a server of its own, which gives every name the address 127.0.0.1.
func loopbackResolver(t *testing.T) *net.Resolver {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			n, client, err := server.ReadFrom(packet)
			var m dnsmessage.Message
			if err != nil || m.Unpack(packet[:n]) != nil {
				return
			}
			m.Response, m.Authoritative = true, true
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
				m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
			}
			answer, _ := m.Pack()
			_, _ = server.WriteTo(answer, client)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	}}
}

func TestReplicasFromDNSAreCalledAndVerifiedByName(t *testing.T) {
	upstream := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, " ", r.TLS.ServerName)
	})) // its certificate is for example.com and 127.0.0.1
	t.Cleanup(upstream.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw}), 0o600))
	_, port, _ := net.SplitHostPort(upstream.Listener.Addr().String())

	r := start(t, seawall.Config{}, echoTarget)
	p := proxy.New(r.eng, proxy.Options{Stalls: inbound.NewStalls(r.eng.Logger()), Resolver: loopbackResolver(t)})
	t.Cleanup(p.Close)
	through := func(name string) *httptest.ResponseRecorder {
		require.NoError(t, p.SetRoutes(r.parse(fmt.Sprintf("name: pay, upstream: 'dns+https://%s:%s', tls: {ca: %s}", name, port, ca))))
		w := httptest.NewRecorder()
		p.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://front.test/", nil))
		return w
	}
	assert.Equal(t, "example.com:"+port+" example.com", through("example.com").Body.String())
	assert.Equal(t, http.StatusBadGateway, through("pay.test").Code)
	assert.Equal(t, []string{"all", "pay", "pay@127.0.0.1:" + port}, r.commands())
}
