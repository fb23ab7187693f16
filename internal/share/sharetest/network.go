// Package sharetest is a network in memory for package share, with delays, losses and partitions. It is meant
// for virtual time.
package sharetest

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/seawall-go/seawall/internal/share"
)

// Offline is the side of a node that has lost its connection, and knows it.
const Offline = -1

// A Network joins nodes. It is safe for concurrent use.
type Network struct {
	delay time.Duration
	loss  float64

	mu          sync.Mutex
	random      *rand.Rand
	nodes       int
	subscribers map[string][]*subscriber
}

type subscriber struct {
	node    *Node
	receive func([]byte)
}

// New makes a network on which a message takes from half to one and a half times delay, and each receiver
// misses a share of them, from 0 to 1.
func New(seed uint64, delay time.Duration, loss float64) *Network {
	return &Network{delay: delay, loss: loss, random: rand.New(rand.NewPCG(seed, 0)), subscribers: map[string][]*subscriber{}}
}

// A Node is one instance's connection, and its running peer.
type Node struct {
	*share.Peer
	network     *Network
	side        int // guarded by network.mu, as are the next two
	received    int
	lastArrival time.Time // of the messages that it has sent
	stop        func()
}

// Join starts a peer for the commands that list gives, as an engine's Shared does.
func (n *Network) Join(list func() []share.Command) *Node { return n.JoinOn(0, list) }

// JoinOn is Join on one side of a partition.
func (n *Network) JoinOn(side int, list func() []share.Command) *Node {
	n.mu.Lock()
	n.nodes++
	node, name := &Node{network: n, side: side}, strconv.Itoa(n.nodes)
	n.mu.Unlock()
	node.Peer = share.NewPeer(node, name, list, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(context.Background())
	done := node.Start(ctx)
	node.stop = func() {
		cancel()
		<-done
	}
	return node
}

// Leave stops the peer. For a crash, move it Offline first.
func (n *Node) Leave() { n.stop() }

// Move puts the node on one side of a partition. Only nodes on the same side hear each other.
func (n *Node) Move(side int) {
	n.network.mu.Lock()
	defer n.network.mu.Unlock()
	n.side = side
}

// Received counts the messages that were sent to the node, and not lost.
func (n *Node) Received() int {
	n.network.mu.Lock()
	defer n.network.mu.Unlock()
	return n.received
}

// Publish implements [share.Network].
func (n *Node) Publish(subject string, data []byte) error {
	net := n.network
	net.mu.Lock()
	defer net.mu.Unlock()
	if n.side == Offline {
		return errors.New("offline")
	}
	var to []*subscriber
	for _, s := range net.subscribers[subject] {
		if s.node.side == n.side && net.random.Float64() >= net.loss {
			to = append(to, s)
			s.node.received++
		}
	}
	delay := time.Duration((0.5 + net.random.Float64()) * float64(net.delay))
	delay = max(delay, time.Until(n.lastArrival)+1) // as in NATS, one sender's messages stay in order
	n.lastArrival = time.Now().Add(delay)
	time.AfterFunc(delay, func() {
		for _, s := range to {
			s.receive(data)
		}
	})
	return nil
}

// Subscribe implements [share.Network].
func (n *Node) Subscribe(subject string, receive func([]byte)) (cancel func()) {
	net, s := n.network, &subscriber{n, receive}
	net.mu.Lock()
	defer net.mu.Unlock()
	net.subscribers[subject] = append(net.subscribers[subject], s)
	return func() {
		net.mu.Lock()
		defer net.mu.Unlock()
		net.subscribers[subject] = slices.DeleteFunc(net.subscribers[subject], func(other *subscriber) bool { return other == s })
	}
}
