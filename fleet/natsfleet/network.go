package natsfleet

import (
	"log/slog"

	"github.com/seawall-go/seawall/internal/share"
)

// What may wait for one subscription's handler. More would be too old to use.
const (
	pendingMessages = 4096
	pendingBytes    = 8 << 20
)

// A network is a link as package share needs it. One goroutine uses it.
type network struct {
	*subscriber
	problems *problemLog
}

func newNetwork(link *link, log *slog.Logger) *network {
	const message = "this instance may not share rates or evidence, so it works alone: allow " + share.Prefix + ">"
	return &network{newSubscriber(link, pendingMessages, pendingBytes), &problemLog{log: log, message: message}}
}

func (n *network) Publish(subject string, data []byte) error {
	retrying := n.denied != nil
	conn := n.renew()
	switch {
	case n.denied != nil:
		return share.ErrDenied
	case !conn.IsConnected():
		return errDown
	}
	err := conn.Publish(subject, data)
	if retrying { // the server's denial, if there is one, comes before its answer to this
		err = conn.FlushTimeout(requestTimeout)
	}
	if n.problems.note(n.checkDenial(share.Prefix)); n.denied != nil {
		n.unsubscribeAll() // an instance that the others cannot hear must not count on them
		return share.ErrDenied
	}
	return err
}
