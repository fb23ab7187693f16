package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/credentials/insecure"
	interop "google.golang.org/grpc/interop/grpc_testing"
)

var (
	soakExchanges = flag.Uint64("soak.exchanges", 20_000, "how many exchanges the proxy's soak makes")
	soakSeed      = flag.Uint64("soak.seed", 1, "the seed of their plans")
	soakBinary    = flag.String("soak.binary", "", "a seawall binary to soak in place of this checkout's")
)

const (
	soakClients = 32
	hastyTime   = 3 * time.Millisecond
)

// A soak sends planned exchanges through the proxy, and compares what arrives with what was sent.
type soak struct {
	seed  uint64
	noise []byte // of which every body is a part
	front string
	http2 *http.Transport
	grpc  interop.TestServiceClient
	runs  []atomic.Int32 // by exchange, how often it has reached an upstream

	mu       sync.Mutex
	sent     map[string]int    // by route
	wrong    map[string]int    // by kind
	examples map[string]string // the first of each kind
}

func TestTheProxyPassesEveryExchangeExactlyAndCountsItOnce(t *testing.T) {
	s := &soak{
		seed: *soakSeed, noise: make([]byte, 310_000), http2: &http.Transport{Protocols: new(http.Protocols), DisableCompression: true},
		sent: map[string]int{}, wrong: map[string]int{}, examples: map[string]string{}, runs: make([]atomic.Int32, *soakExchanges+soakClients+1),
	}
	s.http2.Protocols.SetUnencryptedHTTP2(true)
	defer s.http2.CloseIdleConnections()
	_, _ = rand.NewChaCha8([32]byte{}).Read(s.noise)
	upstream, replica := serveSockets(t, s.serveUpstream), serveSockets(t, s.serveUpstream)
	multiplexed, dying, rpc := s.startHTTP2Upstream(t), s.startHTTP2Upstream(t), s.startGRPCUpstream(t)

	config := func(version int) string {
		text := fmt.Sprintf(`commands:
  retrying: {attempts: 2, backoff: off}
  open: {mode: forced_open}
  hasty: {mode: disabled, timeout: %v}
  dying: {mode: disabled}
  hedged: {hedge: 2ms}
routes:
- {name: hedged, prefix: /hedged, upstream: ['http://%s', 'http://%s']}
- {name: http2, prefix: /http2, upstream: 'h2c://%s'}
- {name: dying, prefix: /dying, upstream: 'h2c://%s'}
- {name: grpc, upstream: 'http://%s'}
`, hastyTime, upstream, replica, multiplexed, dying, rpc)
		for _, name := range []string{"plain", "retrying", "open", "hasty", fmt.Sprint("spare", version)} {
			text += fmt.Sprintf("- {name: %s, prefix: /%[1]s, upstream: 'http://%s'}\n", name, upstream)
		}
		return text
	}
	path := writeFile(t, "seawall.yaml", config(0))
	proxy := start(t, cmp.Or(*soakBinary, binary), "proxy", "--listen", "0", "--admin", "0", "--config", path)
	s.front = strings.TrimPrefix(proxy.url("proxy"), "http://")
	s.grpc = dialEchoService(t, proxy.url("proxy"), insecure.NewCredentials())

	var next atomic.Uint64
	var running sync.WaitGroup
	began := time.Now()
	run := func(clients int, last uint64) {
		var all sync.WaitGroup
		defer all.Wait()
		for range clients {
			all.Go(func() {
				c := &soakClient{soak: s}
				defer c.hangUp()
				for next.Load() < last {
					c.exchange(s.plan(next.Add(1)))
				}
			})
		}
	}
	running.Go(func() {
		run(1, *soakExchanges/5) // some races need a proxy that is nearly idle
		run(soakClients, *soakExchanges)
	})
	for version := 1; next.Load() < *soakExchanges; version++ {
		replaceFile(t, path, config(version))
		time.Sleep(500 * time.Millisecond)
	}
	running.Wait()
	t.Logf("%d exchanges and %d reloads in %v", next.Load(), strings.Count(proxy.log(), "config reloaded"), time.Since(began).Round(time.Millisecond))

	s.mu.Lock()
	defer s.mu.Unlock()
	for kind, count := range s.wrong {
		t.Errorf("%d times, %s; the first: %s", count, kind, s.examples[kind])
	}
	assert.NotRegexp(t, `panic|superfluous|DATA RACE`, proxy.log())
	require.False(t, t.Failed())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		counted := map[string]int{}
		for name, total := range totalsOf(c, proxy) {
			if calls := total.calls(); calls > 0 && !strings.Contains(name, "@") { // a replica's are counted by its route too
				counted[name] += calls
			}
		}
		assert.Equal(c, s.sent, counted)
	}, patience/4, poll)
}

func (s *soak) fail(p *soakPlan, kind string, detail any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wrong[kind]++; s.wrong[kind] == 1 {
		s.examples[kind] = fmt.Sprint(detail, "; ", p)
	}
}

// A soakClient keeps its connection for as long as the proxy lets it.
type soakClient struct {
	*soak
	conn     net.Conn
	reader   *bufio.Reader
	message  []byte
	answer   bytes.Buffer
	previous *soakPlan
}

func (c *soakClient) hangUp() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

func (c *soakClient) exchange(p *soakPlan) {
	c.mu.Lock()
	c.sent[p.route]++
	c.mu.Unlock()
	if p.route == "grpc" {
		c.exchangeGRPC(p)
		return
	}
	send := c.sendHTTP1
	if p.http2 {
		send = c.sendHTTP2
	}
	resp, err := send(p)
	if err == nil && p.fault != leaveInUpload && p.fault != leaveInAnswer {
		c.answer.Reset()
		_, err = c.answer.ReadFrom(resp.Body)
		if kind := c.judge(p, resp, err); kind != "" {
			c.fail(p, kind, fmt.Sprintf("%s %v %.60q %v", resp.Status, resp.Header, c.answer.Bytes(), err))
		}
	} else if err != nil && p.fault != resetInAnswer && p.fault != connectionDies {
		c.fail(p, "there was no answer", fmt.Sprint(err, ", after ", c.previous))
	}
	c.previous = p
	if p.http2 && resp != nil {
		resp.Body.Close()
	} else if !p.http2 && (err != nil || p.fault == leaveInUpload || p.fault == leaveInAnswer || resp.Close) {
		c.hangUp()
	}
}

// judge names what is wrong with an answer, whose body ended with err.
func (c *soakClient) judge(p *soakPlan, resp *http.Response, err error) string {
	status, own := resp.StatusCode, resp.Header.Get("Exchange") == ""
	wantType := ""
	if p.typed && p.answer != nil {
		wantType = "application/x-soak"
	}
	switch {
	case (p.fault == resetInAnswer || p.fault == connectionDies) && (err != nil || status == http.StatusBadGateway):
	case p.fault == resetInAnswer:
		return "a cut answer seemed whole"
	case err != nil:
		return "a good answer was cut"
	case own && strings.Contains(c.answer.String(), "canceled"):
		return "a connection went bad"
	case p.fault == resetAtOnce && status == http.StatusBadGateway, p.fault == refusedRequest && status == http.StatusServiceUnavailable,
		p.fault == lateUpload && (status == http.StatusRequestTimeout || status == http.StatusGatewayTimeout):
	case own, p.fault == resetAtOnce, p.fault == refusedRequest, status != p.status, resp.Header.Get("Exchange") != p.tag():
		return "the answer was not the planned one"
	case !bytes.Equal(c.answer.Bytes(), p.answer):
		return "the body differed"
	case resp.Header.Get("Content-Type") != wantType, resp.Header.Get("Link") != "":
		return "the headers differed"
	case p.framing == "chunks" && p.trailers && resp.Trailer.Get("Sum") != p.tag():
		return "the trailer differed"
	}
	return ""
}

func (c *soakClient) sendHTTP2(p *soakPlan) (*http.Response, error) {
	req, _ := http.NewRequest(p.method, "http://"+c.front+p.path(), bytes.NewReader(p.upload))
	if p.chunkedUpload {
		req.ContentLength = -1
	}
	if p.chunkedUpload && p.trailers {
		req.Trailer = http.Header{"Sum": {p.tag()}}
	}
	return c.http2.RoundTrip(req)
}

func (c *soakClient) sendHTTP1(p *soakPlan) (resp *http.Response, err error) {
	if c.conn == nil {
		if c.conn, err = net.Dial("tcp", c.front); err != nil {
			return nil, err
		}
		c.reader = bufio.NewReader(c.conn)
	}
	_ = c.conn.SetDeadline(time.Now().Add(patience))
	// pause is where the client stops, in the upload, to do something else.
	message, pause := c.request(p)
	_, err = c.conn.Write(message[:pause])
	read := func() { resp, err = http.ReadResponse(c.reader, &http.Request{Method: p.method}) }
	switch {
	case err != nil, p.fault == leaveInUpload:
		return nil, err
	case p.fault == lateUpload:
		time.Sleep(hastyTime * time.Duration(50+p.id%100) / 100)
	case p.expects:
		if read(); err != nil || resp.StatusCode != http.StatusContinue {
			return resp, err
		}
	}
	if p.fault != earlyAnswer && pause < len(message) {
		_, _ = c.conn.Write(message[pause:]) // the proxy may have answered and closed
	}

	hinted := false
	for read(); err == nil && resp.StatusCode < http.StatusOK; read() {
		hinted = resp.StatusCode == http.StatusEarlyHints && resp.Header.Get("Link") == "</a>"
	}
	if err == nil && p.fault == noFault && hinted != (p.hints && !p.http10) {
		c.fail(p, "the early hints differed", nil)
	}
	return resp, err
}

func (c *soakClient) request(p *soakPlan) (message []byte, pause int) {
	version := "1.1"
	if p.http10 {
		version = "1.0"
	}
	message = fmt.Appendf(c.message[:0], "%s %s HTTP/%s\r\nHost: soak.test\r\n", p.method, p.path(), version)
	if p.closes {
		message = append(message, "Connection: close\r\n"...)
	}
	if p.expects {
		message = append(message, "Expect: 100-continue\r\n"...)
	}
	var middle int
	switch {
	case p.upload == nil:
		message = append(message, "\r\n"...)
	case p.chunkedUpload:
		message, middle = p.appendBody(message, p.upload, "chunks")
	default:
		message, middle = p.appendBody(message, p.upload, "length")
	}
	switch c.message = message; {
	case p.expects:
		return message, bytes.Index(message, []byte("\r\n\r\n")) + 4
	case p.upload != nil && (p.inParts || p.fault != noFault):
		return message, middle
	default:
		return message, len(message)
	}
}

// serveSockets calls serve for each connection to the address that it returns.
func serveSockets(t *testing.T, serve func(*net.TCPConn)) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}

func replaceFile(t *testing.T, path, text string) {
	require.NoError(t, os.WriteFile(path+".new", []byte(text), 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}

// totals are a command's counts since it was made, by kind.
type totals map[string]int

func (t totals) calls() int {
	return t["success"] + t["failure"] + t["timeout"] + t["bad_request"] + t["canceled"] + t["short_circuited"] + t["rejected"] - t["retry"] - t["hedge"]
}

func totalsOf(t require.TestingT, proxy *process) map[string]totals {
	var snapshots []struct {
		Name  string
		Total totals
	}
	require.NoError(t, json.Unmarshal([]byte(fetch(t, proxy.url("admin")+"/snapshots")), &snapshots))
	byName := map[string]totals{}
	for _, s := range snapshots {
		byName[s.Name] = s.Total
	}
	return byName
}
