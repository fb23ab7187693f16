package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// An identity is a certificate for loopback that signs itself.
type identity struct {
	certFile, keyFile string
	pair              tls.Certificate
	pool              *x509.CertPool
}

func newIdentity(t *testing.T) identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	id := identity{
		certFile: writeFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))),
		keyFile:  writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))),
		pool:     x509.NewCertPool(),
	}
	id.pair, err = tls.LoadX509KeyPair(id.certFile, id.keyFile)
	require.NoError(t, err)
	id.pool.AddCert(id.pair.Leaf)
	return id
}

func TestTLSAndHTTP2OnBothSidesWithACertificateThatReloads(t *testing.T) {
	t.Parallel()
	front, renewed, own, back := newIdentity(t), newIdentity(t), newIdentity(t), newIdentity(t)
	mutual := &tls.Config{Certificates: []tls.Certificate{back.pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: own.pool}
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Keep-Alive", "timeout=5")
		fmt.Fprint(w, r.Proto, " ", r.Header.Get("X-Forwarded-Proto"))
	}))
	upstream.TLS, upstream.EnableHTTP2 = mutual.Clone(), true
	upstream.TLS.NextProtos = []string{"h2", "http/1.1"}
	upstream.StartTLS()
	t.Cleanup(upstream.Close)
	_, service := startEchoService(t, grpc.Creds(credentials.NewTLS(mutual)))
	routes := fmt.Sprintf("routes: [{name: rpc, prefix: /grpc.testing.TestService, upstream: 'https://%s', tls: {ca: %s, cert: %s, key: %s}}]",
		service, back.certFile, own.certFile, own.keyFile)
	proxy := startProxy(t, "--upstream", upstream.URL, "--tls-cert", front.certFile, "--tls-key", front.keyFile, "--config", writeFile(t, "seawall.yaml", routes),
		"--upstream-ca", back.certFile, "--upstream-cert", own.certFile, "--upstream-key", own.keyFile)

	get := func(trusted identity, http2 bool, header http.Header) string {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted.pool}, ForceAttemptHTTP2: http2}
		defer transport.CloseIdleConnections()
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, proxy.url("proxy"), nil)
		req.Header = header
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return err.Error()
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return resp.Proto + " " + string(body)
	}
	assert.Equal(t, "HTTP/2.0 HTTP/2.0 https", get(front, true, http.Header{}))
	assert.Equal(t, "HTTP/1.1 HTTP/2.0 https", get(front, false, http.Header{}))
	assert.Equal(t, "HTTP/1.1 HTTP/1.1 https", get(front, false, http.Header{"Connection": {"Upgrade"}, "Upgrade": {"other"}}))
	old, err := tls.Dial("tcp", strings.TrimPrefix(proxy.url("proxy"), "https://"), &tls.Config{RootCAs: front.pool, NextProtos: []string{"http/1.0"}})
	require.NoError(t, err, "as curl --http1.0 connects")
	old.Close()
	_, err = dialEchoService(t, proxy.url("proxy"), credentials.NewTLS(&tls.Config{RootCAs: front.pool})).UnaryCall(t.Context(), askFor(codes.OK))
	require.NoError(t, err)

	require.NoError(t, os.Rename(renewed.certFile, front.certFile))
	require.Eventually(t, func() bool {
		assert.Contains(t, get(front, true, http.Header{}), "https", "half a renewal changes nothing")
		return strings.Contains(proxy.log(), "certificate refused")
	}, patience, 10*poll)
	require.NoError(t, os.Rename(renewed.keyFile, front.keyFile))
	require.Eventually(t, func() bool { return get(renewed, true, http.Header{}) == "HTTP/2.0 HTTP/2.0 https" }, patience, 10*poll)
}

func TestSIGHUPReloadsAndCarriesOn(t *testing.T) {
	t.Parallel()
	upstream := startUpstream(t)
	for log, args := range map[string][]string{"config reloaded": {"--config", writeFile(t, "a.yaml", "defaults: {timeout: 5s}")}, "no config file": nil} {
		proxy := startProxy(t, append(args, "--upstream", upstream.URL)...)
		front := proxy.url("proxy")
		require.NoError(t, proxy.cmd.Process.Signal(syscall.SIGHUP))
		proxy.await(log)
		assert.Equal(t, "/a", fetch(t, front+"/a"))
	}
}

func TestSIGHUPDoesNotEndTheFleetOrTheDemo(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"demo", "--listen", "0"}, {"fleet", "--listen", "0", startUpstream(t).URL}} {
		server := startSeawall(t, args...)
		server.await("listening")
		require.NoError(t, server.cmd.Process.Signal(syscall.SIGHUP))
		server.await("nothing to reload")
		assert.Zero(t, server.stop())
	}
}

func TestVariablesSetFlagsAndTheAccessLogIsJSON(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	proxy := start(t, "env", "SEAWALL_UPSTREAM="+startUpstream(t).URL, "SEAWALL_NAME=lost", "SEAWALL_LISTEN="+address, "SEAWALL_ADMIN=0", "SEAWALL_CONFIG=",
		"SEAWALL_ACCESS_LOG=true", "SEAWALL_LOG_FORMAT=json", "SEAWALL_UNGUARDED=/live, /healthz", binary, "proxy", "--name", "api")
	proxy.await(`"site":"admin"`)
	fetch(t, "http://"+address+"/healthz?token=s3cret")
	var record map[string]any
	require.NoError(t, json.Unmarshal([]byte(proxy.await(`.*"msg":"request".*\n`)[0]), &record))
	assert.Subset(t, record, map[string]any{"method": "GET", "path": "/healthz", "status": 200.0, "bytes": 8.0, "route": "api /healthz", "client": "127.0.0.1"})
	assert.NotContains(t, proxy.log(), "s3cret")

	start(t, "env", "SEAWALL_DRAIN=soon", binary, "proxy").await(`seawall: SEAWALL_DRAIN: .*"soon"`)
}

// balance joins each connection to the proxy that is current, as a Kubernetes Service does.
func balance(t *testing.T, current *atomic.Pointer[string]) string {
	return serveSockets(t, func(client *net.TCPConn) {
		defer client.Close()
		proxy, err := net.Dial("tcp", *current.Load())
		if err != nil {
			return
		}
		go func() {
			defer proxy.Close()
			_, _ = io.Copy(proxy, client)
		}()
		_, _ = io.Copy(client, proxy)
	})
}

func TestARollingRestartUnderLoadLosesNoRequest(t *testing.T) {
	t.Parallel()
	_, service := startEchoService(t)
	upstream := startUpstream(t)
	config := writeFile(t, "seawall.yaml", "routes: [{name: rpc, prefix: /grpc.testing.TestService, upstream: 'http://"+service+"'}]")
	var current atomic.Pointer[string]
	startNext := func() *process {
		proxy := startProxy(t, "--upstream", upstream.URL, "--config", config, "--shutdown-delay", "3s")
		fetch(t, proxy.url("admin")+"/readyz")
		return proxy
	}
	use := func(proxy *process) { current.Store(new(strings.TrimPrefix(proxy.url("proxy"), "http://"))) }
	old := startNext()
	use(old)
	front := "http://" + balance(t, &current)

	var stop atomic.Bool
	var answered atomic.Int32
	var running sync.WaitGroup
	defer running.Wait()
	defer stop.Store(true)
	rpc := dialEchoService(t, front, insecure.NewCredentials())
	for range 4 {
		client := &http.Client{Transport: &http.Transport{}, Timeout: patience}
		running.Go(func() {
			for ; !stop.Load(); time.Sleep(2 * time.Millisecond) {
				resp, err := client.Post(front+"/order", "text/plain", strings.NewReader("one"))
				if !assert.NoError(t, err) {
					return
				}
				body, _ := io.ReadAll(resp.Body)
				resp.Body.Close()
				_, err = rpc.UnaryCall(t.Context(), askFor(codes.OK))
				if !assert.Equal(t, "/order", string(body)) || !assert.NoError(t, err) {
					return
				}
				answered.Add(1)
			}
		})
	}
	for range 2 {
		next := startNext()
		require.NoError(t, old.cmd.Process.Signal(syscall.SIGTERM))
		require.Eventually(t, func() bool { return statusOf(t, old.url("admin")+"/readyz") == 503 }, patience, poll)
		fetch(t, old.url("admin")+"/healthz")
		assert.Equal(t, "/late", fetch(t, old.url("proxy")+"/late"), "it still accepts")
		use(next)
		<-old.exited
		assert.Zero(t, old.stop())
		before := answered.Load()
		require.Eventually(t, func() bool { return answered.Load() > before+20 || t.Failed() }, patience, poll)
		old = next
	}
}
