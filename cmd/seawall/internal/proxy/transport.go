package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/cmd/seawall/internal/listener"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/outbound"
)

const (
	dialTime = 30 * time.Second
	idleTime = 90 * time.Second
	// descriptorWait is long enough for a client that has just stalled to count as slow, and be cut off.
	descriptorWait = 4 * time.Second
	// answerTime is the longest that an upstreamConn holds back the error from a write.
	answerTime = time.Second
)

// upstreams holds the connections to upstreams, by protocol.
type upstreams struct {
	negotiated *http.Transport // HTTP/2 where TLS agrees on it, and otherwise HTTP/1.1
	http1      *http.Transport // for http upstreams, and for upgrades, which HTTP/2 does not have
	h2c        *http.Transport // for gRPC and h2c upstreams
	buffers    *sync.Pool      // of *buffer, for bodies in either direction
	sender     outbound.Sender
}

// newUpstreams follows r's Socket and IdleTimeout. It verifies https upstreams against the system's roots if
// secure is nil.
func newUpstreams(stalls *inbound.Stalls, r config.Route, secure *tls.Config) *upstreams {
	buffers := &sync.Pool{New: func() any { return new(buffer) }}
	transport := func(http1, http2, h2c bool) *http.Transport {
		t := &http.Transport{
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				if r.Socket != "" {
					network, address = "unix", r.Socket
				}
				conn, err := dial(ctx, stalls, network, address)
				if err != nil {
					return nil, err
				}
				return &upstreamConn{Conn: conn, buffers: buffers, yields: !http2 && !h2c, ended: make(chan struct{})}, nil
			},
			TLSClientConfig:       secure.Clone(),
			TLSHandshakeTimeout:   10 * time.Second,
			MaxIdleConnsPerHost:   seawall.Defaults().MaxConcurrent,
			IdleConnTimeout:       max(cmp.Or(r.IdleTimeout, idleTime), 0),
			ExpectContinueTimeout: time.Second,
			DisableCompression:    true,                      // encodings are between the client and the upstream
			ReadBufferSize:        listener.BufferBytes - 64, // so that an answer's start and our Date header fit in one write
			Protocols:             new(http.Protocols),
			// Only a ping can show that a quiet stream's connection is dead. gRPC's servers hang up on a client that
			// pings more often than every five minutes.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 6 * time.Minute, WriteByteTimeout: dialTime, MaxReceiveBufferPerStream: limit.StreamBytes},
		}
		t.Protocols.SetHTTP1(http1)
		t.Protocols.SetHTTP2(http2)
		t.Protocols.SetUnencryptedHTTP2(h2c)
		return t
	}
	return &upstreams{
		negotiated: transport(true, true, false), http1: transport(true, false, false), h2c: transport(false, false, true),
		buffers: buffers,
	}
}

// dial waits a little for a descriptor if there is none, but never so long that a timeout would blame the upstream.
func dial(ctx context.Context, stalls *inbound.Stalls, network, address string) (net.Conn, error) {
	wait := descriptorWait
	if r, ok := ctx.Value(routeKey{}).(*route); ok && r.settings().Timeout != seawall.Off {
		wait = min(wait, r.settings().Timeout/2)
	}
	dialer := net.Dialer{Timeout: dialTime}
	for end := time.Now().Add(wait); ; time.Sleep(wait / 20) {
		conn, err := listener.Open(stalls, func() (net.Conn, error) { return dialer.DialContext(ctx, network, address) })
		if !listener.OutOfDescriptors(err) || time.Now().After(end) {
			return conn, err
		}
	}
}

// base returns the transport for requests to an upstream with that scheme.
func (u *upstreams) base(scheme string, h handling) outbound.Direct {
	base := outbound.Direct{RoundTripper: u.h2c, Shared: &u.sender}
	switch {
	case h.upgrades, scheme == "http" && h.protocol != grpc:
		base.RoundTripper, base.OnlyHTTP1 = u.http1, true
	case scheme == "https":
		base.RoundTripper = u.negotiated
	}
	return base
}

func (u *upstreams) closeIdle() {
	for _, t := range []*http.Transport{u.negotiated, u.http1, u.h2c} {
		t.CloseIdleConnections()
	}
}

func loadTLS(files config.UpstreamTLS, log *slog.Logger) (*tls.Config, error) {
	secure := new(tls.Config)
	if files.CA != "" {
		pem, err := os.ReadFile(files.CA)
		if err != nil {
			return nil, fmt.Errorf("the upstream's CA: %w", err)
		}
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the upstream's CA: %s has no certificate in PEM form", files.CA)
		}
	}
	if files.Cert != "" {
		own, err := listener.LoadCertificate(files.Cert, files.Key, log)
		if err != nil {
			return nil, fmt.Errorf("the certificate for the upstream: %w", err)
		}
		secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own.Get(), nil }
	}
	return secure, nil
}

// An upstreamConn lets an answer overtake a failed write. An upstream that refuses an upload, as with
// 401 or 413, often hangs up without reading it, and net/http reports whichever it notices first. The
// client would get 502, and could open the circuit with nothing but uploads that are too large.
type upstreamConn struct {
	net.Conn
	buffers *sync.Pool
	yields  bool // not over HTTP/2, whose writer holds a lock that every stream needs
	ending  sync.Once
	ended   chan struct{} // closed when there is no more to read
}

func (c *upstreamConn) end() { c.ending.Do(func() { close(c.ended) }) }

func (c *upstreamConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.end()
	}
	return n, err
}

func (c *upstreamConn) Write(p []byte) (int, error) {
	if c.yields {
		listener.Yield(p)
	}
	n, err := c.Conn.Write(p)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		select {
		case <-c.ended:
		case <-time.After(answerTime):
		}
	}
	return n, err
}

// ReadFrom saves net/http from allocating a buffer for each upload.
func (c *upstreamConn) ReadFrom(r io.Reader) (int64, error) {
	buf := c.buffers.Get().(*buffer)
	defer c.buffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{c}, r, buf[:])
}

func (c *upstreamConn) Close() error {
	c.end()
	return c.Conn.Close()
}

// CloseWrite passes on the half-close of an upgraded connection.
func (c *upstreamConn) CloseWrite() error {
	return c.Conn.(interface{ CloseWrite() error }).CloseWrite()
}
