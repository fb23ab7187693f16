package proxy

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/grpccode"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// A protocol is what a request speaks on top of HTTP. The RPC ones answer 200, and give their status later.
type protocol uint8

const (
	plain       protocol = iota
	grpc                 // the status is in the trailers, or in the headers if there is no message
	grpcWeb              // it is in the body's last frame, or in the headers
	grpcWebText          // the same, with the body in base64
	connect              // a stream of Connect, whose last frame has the status; its unary calls are plain
)

const grpcType = "application/grpc"

func protocolOf(r *http.Request) protocol {
	kind := hop.First(r.Header["Content-Type"])
	switch rest, ok := strings.CutPrefix(kind, grpcType); {
	case strings.HasPrefix(kind, "application/connect+"):
		return connect
	case !ok:
		return plain
	case strings.HasPrefix(rest, "-web-text"):
		return grpcWebText
	case strings.HasPrefix(rest, "-web"):
		return grpcWeb
	case r.ProtoMajor > 1 && (rest == "" || rest[0] == '+' || rest[0] == ';'):
		return grpc
	default:
		return plain
	}
}

// rpcTimeout is how long the caller of an RPC has said that it will wait.
func rpcTimeout(h http.Header) (_ time.Duration, ok bool) {
	text, unit := hop.First(h["Connect-Timeout-Ms"]), time.Millisecond
	if value := hop.First(h["Grpc-Timeout"]); value != "" {
		units := [...]time.Duration{0, time.Nanosecond, time.Microsecond, time.Millisecond, time.Second, time.Minute, time.Hour}
		text, unit = value[:len(value)-1], units[1+strings.IndexByte("numSMH", value[len(value)-1])]
	}
	if text == "" || unit == 0 {
		return 0, false
	}
	count, err := strconv.ParseUint(text, 10, 63)
	return time.Duration(count) * unit, err == nil && count <= uint64(limit.MaxDuration/unit)
}

// An rpcStatus is a call's status, if it is not OK.
type rpcStatus struct{ code codes.Code }

func (s *rpcStatus) Error() string     { return "gRPC " + s.code.String() }
func (s *rpcStatus) SafeCause() string { return s.Error() }

// judgeRPC is what the status in h means to the command, or nil if it is OK or missing.
func judgeRPC(h http.Header) error {
	value := hop.First(h["Grpc-Status"])
	if value == "" {
		return nil
	}
	number, _ := strconv.ParseUint(value, 10, 32)
	if number == 0 {
		return nil
	}
	status := &rpcStatus{codes.Code(number)}
	if number > uint64(codes.Unauthenticated) {
		status.code = codes.Unknown
	}
	pushback, err := strconv.ParseInt(h.Get(pushbackHeader), 10, 32)
	switch {
	// The proxy has many clients, as a server has, and one's quota must not cut off the others.
	case grpccode.RequestsFault(status.code, h.Get("Grpc-Message"), true):
		return seawall.BadRequest(status)
	case status.code != codes.Unavailable, pushback < 0:
		return seawall.Permanent(status) // as gRPC's own clients take them
	case err == nil:
		return seawall.RetryAfter(status, time.Duration(pushback)*time.Millisecond)
	default:
		return status
	}
}

// watchStatus gives the answer to an RPC a body that knows its status. It suits TransportOptions.Classify.
func (p protocol) watchStatus(resp *http.Response) stream.Kind {
	if resp.StatusCode == http.StatusOK {
		resp.Body = &rpcBody{ReadCloser: resp.Body, resp: resp, frames: frames{protocol: p}}
	}
	return 0
}

// An rpcBody ends with an error in place of EOF if the call's status is not OK. It implements [inbound.Judged].
type rpcBody struct {
	io.ReadCloser
	resp   *http.Response
	frames frames
}

func (b *rpcBody) Failure() error { return judgeRPC(b.resp.Header) }

func (b *rpcBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.frames.protocol != grpc {
		b.frames.scan(p[:n])
	}
	if errors.Is(err, io.EOF) {
		err = cmp.Or(judgeRPC(b.resp.Trailer), judgeRPC(b.frames.status()), err)
	}
	return n, err
}
