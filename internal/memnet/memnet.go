// Package memnet is a network in memory, so that tests can run real HTTP servers on virtual time.
package memnet

import (
	"context"
	"fmt"
	"net"
	"sync"
)

// A Network joins dialers to listeners. Its connections have no buffers.
type Network struct {
	listeners sync.Map // by address
}

// New returns a network with no listeners.
func New() *Network { return new(Network) }

// Listen takes over an address, such as "host:80".
func (n *Network) Listen(address string) net.Listener {
	ctx, cancel := context.WithCancel(context.Background())
	l := &listener{conns: make(chan net.Conn), closed: ctx.Done(), close: cancel}
	n.listeners.Store(address, l)
	return l
}

// Dial suits [net/http.Transport].DialContext.
func (n *Network) Dial(_ context.Context, _, address string) (net.Conn, error) {
	if found, ok := n.listeners.Load(address); ok {
		client, server := net.Pipe()
		select {
		case found.(*listener).conns <- server:
			return client, nil
		case <-found.(*listener).closed:
		}
	}
	return nil, fmt.Errorf("dial %s: connection refused", address)
}

type listener struct {
	conns  chan net.Conn
	closed <-chan struct{}
	close  func()
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Addr() net.Addr { return new(net.TCPAddr) }

func (l *listener) Close() error {
	l.close()
	return nil
}
