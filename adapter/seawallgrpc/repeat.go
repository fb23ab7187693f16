package seawallgrpc

import (
	"context"
	"reflect"
	"slices"
	"sync"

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
func callRepeatedly(parent context.Context, cmd *seawall.Command, callers outputs, invoke func(*seawall.Call, outputs) (own, judged error)) error {
	type result struct {
		err error
		own *outputs // nil for the first attempt
	}
	var all attempts
	last, err := seawall.DoCall(parent, cmd, func(call *seawall.Call) (r result, more bool, err error) {
		first, ok := all.begin()
		if !ok {
			return r, false, context.Canceled
		}
		defer all.running.Done()
		out := callers
		if !first {
			r.own = callers.blank()
			out = *r.own
		}
		r.err, err = invoke(call, out)
		return r, false, adviseRetry(err)
	})
	all.wait()
	if last.own != nil {
		last.own.copyTo(callers, err == nil)
	}
	return settle(last.err, err)
}

// attempts keeps track of one call's attempts, whose goroutines may start late.
type attempts struct {
	running     sync.WaitGroup
	mu          sync.Mutex
	begun, over bool
}

// begin adds an attempt to those running, unless the call is over.
func (a *attempts) begin() (first, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.over {
		return false, false
	}
	a.running.Add(1)
	first, a.begun = !a.begun, true
	return first, true
}

func (a *attempts) wait() {
	a.mu.Lock()
	a.over = true
	a.mu.Unlock()
	a.running.Wait()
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
