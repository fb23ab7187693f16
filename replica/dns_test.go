package replica_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/replica"
)

// A nameServer answers for every name with the same addresses, or with SERVFAIL if it has none.
type nameServer struct {
	addresses atomic.Pointer[[]string]
	failsIPv4 atomic.Bool
}

func (s *nameServer) set(addresses ...string) { s.addresses.Store(&addresses) }

func (s *nameServer) resolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go s.serve(server)
		return client, nil
	}}
}

// serve answers one query, framed as over TCP.
func (s *nameServer) serve(conn net.Conn) {
	defer conn.Close()
	var size uint16
	_ = binary.Read(conn, binary.BigEndian, &size)
	query, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
	var m dnsmessage.Message
	if m.Unpack(query) != nil {
		return
	}
	m.Response, m.Authoritative = true, true
	addresses, question := *s.addresses.Load(), m.Questions[0]
	if len(addresses) == 0 || s.failsIPv4.Load() && question.Type == dnsmessage.TypeA {
		m.RCode, addresses = dnsmessage.RCodeServerFailure, nil
	}
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
	for _, address := range addresses {
		switch ip := netip.MustParseAddr(address); {
		case ip.Is4() && question.Type == dnsmessage.TypeA:
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: ip.As4()}})
		case ip.Is6() && question.Type == dnsmessage.TypeAAAA:
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: ip.As16()}})
		}
	}
	answer, _ := m.Pack()
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
}

func TestASetFollowsANameAndOutlastsItsServer(t *testing.T) {
	var server nameServer
	server.set()
	resolver := server.resolver()
	_, err := resolver.LookupHost(t.Context(), "orders.test.") // so that package net makes its channels outside the bubble
	require.Error(t, err)

	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		defer eng.Close()
		set, err := replica.Resolve(eng.MustDefine("orders", seawall.Config{}), "orders.test.:8080", &replica.DNSOptions{Resolver: resolver})
		require.NoError(t, err, "a program can start while DNS is down")
		assert.Empty(t, set.Addresses())

		after := func(wait time.Duration, addresses ...string) []string {
			server.set(addresses...)
			time.Sleep(wait)
			synctest.Wait()
			return set.Addresses()
		}
		assert.Equal(t, []string{"127.0.0.2:8080", "[::1]:8080"}, after(time.Second, "::1", "127.0.0.2"))
		kept := eng.Command("orders@127.0.0.2:8080")
		now := []string{"127.0.0.2:8080", "127.0.0.3:8080"}
		assert.Equal(t, now, after(5*time.Second, "127.0.0.3", "127.0.0.2"))
		assert.Same(t, kept, eng.Command("orders@127.0.0.2:8080"))
		assert.Equal(t, now, after(time.Minute))

		both := after(time.Second, "127.0.0.2", "::1")
		server.failsIPv4.Store(true)
		assert.Equal(t, both, after(time.Minute, "127.0.0.2", "::1"), "one query of the two has failed")
		server.failsIPv4.Store(false)
		assert.Equal(t, []string{"[::1]:8080"}, after(time.Second, "::1"))

		set.Close()
		assert.Equal(t, 3, strings.Count(log.String(), "cannot look up"), "once for each outage")
	})
}

func TestResolveNeedsANameAndAPort(t *testing.T) {
	eng := seawall.New(nil)
	defer eng.Close()
	service := eng.MustDefine("orders", seawall.Config{})
	for _, bad := range []string{"", "orders.test", ":80", "orders.test:0", "orders.test:99999", "http://orders.test:80"} {
		_, err := replica.Resolve(service, bad, nil)
		assert.ErrorContains(t, err, "is not a name and a port", bad)
	}
}
