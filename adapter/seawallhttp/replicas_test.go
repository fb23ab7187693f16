package seawallhttp_test

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/replica"
	"github.com/seawall-go/seawall/stream"
)

// replicated returns a transport that sends host's requests to the addresses, and their service's command.
func replicated(t *testing.T, base http.RoundTripper, host string, addresses ...string) (*seawallhttp.Transport, *seawall.Command) {
	eng := newEngine(t)
	set, err := replica.New(eng.MustDefine("orders", seawall.Config{Mode: seawall.Disabled}), addresses...)
	require.NoError(t, err)
	t.Cleanup(set.Close)
	transport, err := seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{Base: base, Replicas: map[string]*replica.Set{host: set}})
	require.NoError(t, err)
	t.Cleanup(transport.CloseIdleConnections)
	return transport, set.Service()
}

// startReplica returns the address of a server that runs h.
func startReplica(t *testing.T, h http.HandlerFunc) string {
	return startServer(t, 1, h).Listener.Addr().String()
}

// deadReplica returns an address that refuses connections.
func deadReplica(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func describeRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprint(w, r.Host, " ", r.URL, " ", string(body))
}

func TestARequestThatWasNeverSentGoesToAnotherReplica(t *testing.T) {
	alive := startReplica(t, describeRequest)
	for _, addresses := range [][]string{{alive, deadReplica(t), deadReplica(t)}, {deadReplica(t), deadReplica(t)}} {
		transport, service := replicated(t, new(http.Transport), "Orders.test", addresses...)
		for i := range 40 {
			spy := &spyBody{Reader: strings.NewReader("order")}
			req := request(t, http.MethodPost, "http://orders.test/new?a=b", spy)
			if i%2 == 0 {
				req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("order")), nil }
			}
			if addresses[0] == alive {
				_, answer := send(t, transport, req)
				require.Equal(t, "orders.test /new?a=b order", answer)
			} else {
				_, err := transport.RoundTrip(req)
				require.ErrorContains(t, err, "connection refused")
			}
			require.Eventually(t, func() bool { return spy.closed.Load() == 1 }, patience, poll)
			require.Equal(t, "orders.test", req.URL.Host, "the caller's request is left alone")
		}
		if addresses[0] == alive {
			assert.Equal(t, counts{stream.Success: 40}, outcomes(service))
		}
	}
}

func TestOnlyAReadIsSentAgainAfterItsConnectionBreaks(t *testing.T) {
	var received atomic.Int32
	hangUp := func(http.ResponseWriter, *http.Request) {
		received.Add(1)
		panic(http.ErrAbortHandler)
	}
	transport, _ := replicated(t, new(http.Transport), "orders.test", startReplica(t, hangUp), startReplica(t, hangUp), startReplica(t, hangUp))
	for method, want := range map[string]int32{http.MethodGet: 2, http.MethodPost: 1, http.MethodDelete: 1} {
		_, err := transport.RoundTrip(request(t, method, "http://orders.test/", nil))
		require.Error(t, err)
		assert.Equal(t, want, received.Swap(0), method)
	}
}

func TestABaseThatDoesNotReportItsProgressGetsNoFailover(t *testing.T) {
	calls := 0
	transport, _ := replicated(t, roundTripFunc(func(*http.Request) (*http.Response, error) {
		calls++
		return nil, io.ErrUnexpectedEOF
	}), "orders.test", "a.test:80", "b.test:80")
	_, err := transport.RoundTrip(request(t, http.MethodPost, "http://orders.test/", nil))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Equal(t, 1, calls)
}

func TestAReplicaWithANameIsCalledByItAndOtherHostsAreLeftAlone(t *testing.T) {
	transport, service := replicated(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(r.URL.Host + " " + r.Host))}, nil
	}), "orders.test", "a.test:81")
	_, answer := send(t, transport, request(t, http.MethodGet, "http://orders.test:80/", nil))
	assert.Equal(t, "a.test:81 a.test:81", answer)
	_, answer = send(t, transport, request(t, http.MethodGet, "http://other.test/", nil))
	assert.Equal(t, "other.test other.test", answer)
	req := request(t, http.MethodGet, "http://orders.test/", nil)
	req.Host = "chosen.test"
	_, answer = send(t, transport, req)
	assert.Equal(t, "a.test:81 chosen.test", answer)
	assert.Equal(t, counts{stream.Success: 2}, outcomes(service))
}

func TestAnIPAddressIsVerifiedByTheNameInTheURL(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, " ", r.TLS.ServerName, " ", r.Proto)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS() // its certificate is for example.com and 127.0.0.1
	t.Cleanup(server.Close)

	transport, _ := replicated(t, server.Client().Transport, "example.com", server.Listener.Addr().String())
	_, answer := send(t, transport, request(t, http.MethodGet, "https://example.com/", nil))
	assert.Equal(t, "example.com example.com HTTP/2.0", answer)

	transport, _ = replicated(t, server.Client().Transport, "orders.test", server.Listener.Addr().String())
	_, err := transport.RoundTrip(request(t, http.MethodGet, "https://orders.test/", nil))
	assert.ErrorContains(t, err, "not orders.test")
}

func TestTheKeyOfASetMustBeAHost(t *testing.T) {
	eng := newEngine(t)
	set, err := replica.New(eng.MustDefine("orders", seawall.Config{}))
	require.NoError(t, err)
	for _, key := range []string{"", "http://orders.test", "orders.test/", "user@orders.test"} {
		_, err := seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{Replicas: map[string]*replica.Set{key: set}})
		assert.ErrorContains(t, err, "a host as its key", key)
	}
}

func TestNameChoosesTheCommandOfAHostThatHasReplicas(t *testing.T) {
	eng := newEngine(t)
	set, err := replica.New(eng.MustDefine("orders", seawall.Config{}), startReplica(t, describeRequest))
	require.NoError(t, err)
	defer set.Close()
	transport, err := seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{
		Base: new(http.Transport), Replicas: map[string]*replica.Set{"orders.test": set}, Name: func(r *http.Request) string { return r.URL.Path[1:] },
	})
	require.NoError(t, err)
	defer transport.CloseIdleConnections()
	for path, name := range map[string]string{"/search": "search", "/": "orders"} {
		send(t, transport, request(t, http.MethodGet, "http://orders.test"+path, nil))
		assert.Equal(t, counts{stream.Success: 1}, outcomes(eng.Command(name)), name)
	}
}
