package seawallgrpc

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/seawall-go/seawall"
)

// outputs are where gRPC puts what comes of one attempt.
type outputs struct {
	reply   any
	options []grpc.CallOption // some point to a header, trailer or peer to fill in
}

// callRepeatedly makes a unary call that may be retried or hedged.
//
// The first attempt writes to the caller's outputs. Later ones can run beside it, so each has its own,
// which are copied if it gives the answer. All have ended by then, even under goroutine isolation, since
// the request and the reply are the caller's again. That wait is short, because gRPC heeds the context.
func callRepeatedly(
	parent context.Context, cmd *seawall.Command, cc *grpc.ClientConn, callers outputs, invoke func(context.Context, outputs) error,
) error {
	type result struct {
		err error
		own *outputs // nil for the first attempt
	}
	var attempts struct {
		running sync.RWMutex // each holds it for reading
		over    bool
		begun   atomic.Bool
	}
	last, err := seawall.Do(parent, cmd, func(ctx context.Context) (r result, _ error) {
		attempts.running.RLock()
		defer attempts.running.RUnlock()
		if attempts.over {
			return r, context.Canceled
		}
		out := callers
		if attempts.begun.Swap(true) {
			r.own = callers.blank()
			out = *r.own
		}
		r.err = invoke(ctx, out)
		return r, adviseRetry(judgeOutgoing(parent, r.err, cc))
	})
	attempts.running.Lock()
	defer attempts.running.Unlock()
	attempts.over = true
	if last.own != nil {
		last.own.copyTo(callers, err == nil)
	}
	return settle(last.err, err)
}

// blank returns empty outputs of the same types as o.
func (o outputs) blank() *outputs {
	if message, ok := o.reply.(proto.Message); ok {
		o.reply = message.ProtoReflect().New().Interface()
	} else if v := reflect.ValueOf(o.reply); v.Kind() == reflect.Pointer && !v.IsNil() {
		o.reply = reflect.New(v.Type().Elem()).Interface() // for another codec
	}
	o.options = slices.Clone(o.options)
	for i, option := range o.options {
		switch option.(type) {
		case grpc.HeaderCallOption:
			o.options[i] = grpc.Header(new(metadata.MD))
		case grpc.TrailerCallOption:
			o.options[i] = grpc.Trailer(new(metadata.MD))
		case grpc.PeerCallOption:
			o.options[i] = grpc.Peer(new(peer.Peer))
		}
	}
	return &o
}

// copyTo fills the outputs that o was made from.
func (o *outputs) copyTo(to outputs, withReply bool) {
	for i, option := range to.options {
		switch option := option.(type) {
		case grpc.HeaderCallOption:
			*option.HeaderAddr = *o.options[i].(grpc.HeaderCallOption).HeaderAddr
		case grpc.TrailerCallOption:
			*option.TrailerAddr = *o.options[i].(grpc.TrailerCallOption).TrailerAddr
		case grpc.PeerCallOption:
			*option.PeerAddr = *o.options[i].(grpc.PeerCallOption).PeerAddr
		}
	}
	if !withReply {
		return
	}
	if message, ok := to.reply.(proto.Message); ok {
		proto.Reset(message)
		proto.Merge(message, o.reply.(proto.Message))
	} else if v := reflect.ValueOf(to.reply); v.Kind() == reflect.Pointer && !v.IsNil() {
		v.Elem().Set(reflect.ValueOf(o.reply).Elem())
	}
}
