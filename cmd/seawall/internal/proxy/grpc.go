package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/internal/grpccode"
)

const grpcType = "application/grpc"

// isGRPC leaves out gRPC-Web, which is plain HTTP.
func isGRPC(r *http.Request) bool {
	if r.ProtoMajor < 2 {
		return false
	}
	rest, ok := strings.CutPrefix(r.Header.Get("Content-Type"), grpcType)
	return ok && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

// A grpcStatus is a call's status, if it is not OK.
type grpcStatus struct{ code codes.Code }

func (s *grpcStatus) Error() string     { return "gRPC " + s.code.String() }
func (s *grpcStatus) SafeCause() string { return s.Error() }

// judgeGRPC is what the status in h means to the command, or nil if it is OK or missing.
func judgeGRPC(h http.Header) error {
	number, _ := strconv.ParseUint(h.Get("Grpc-Status"), 10, 32)
	if number == 0 {
		return nil
	}
	status := &grpcStatus{codes.Code(number)}
	if number > uint64(codes.Unauthenticated) {
		status.code = codes.Unknown
	}
	// The proxy has many clients, as a server has, and one's quota must not cut off the others.
	if grpccode.RequestsFault(status.code, h.Get("Grpc-Message"), true) {
		return seawall.BadRequest(status)
	}
	return status
}

func failedGRPC(h http.Header) bool {
	err := judgeGRPC(h)
	return err != nil && !seawall.IsBadRequest(err)
}

// streamTrial is how long a gRPC call may go on sending, with no answer, before it is taken for a stream.
func (r *route) streamTrial() time.Duration {
	if timeout := r.settings().Timeout; timeout != seawall.Off {
		return min(timeout/2, time.Second)
	}
	return time.Second
}

// A grpcTransport shows a gRPC call to the command as an HTTP one, whose body ends with its status.
//
// A server sends no headers until its first message, which in a stream may take hours. So if the client is
// still sending after the trial, RoundTrip returns a response with a nil Header, which ends the call and its
// timeout. The first Read of that response's body waits for the real headers, and fills them in.
type grpcTransport struct{ route *route }

func (t grpcTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	upload := &grpcUpload{ReadCloser: req.Body}
	if req.Body != nil {
		req = new(*req)
		req.Body = upload
	}
	b := &grpcBody{arrived: make(chan struct{})}
	b.shown = http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: b}
	go func() {
		defer close(b.arrived)
		b.real, b.err = t.route.upstreams.RoundTrip(req) //nolint:bodyclose // b.Close does
	}()
	trial := time.NewTimer(t.route.streamTrial())
	defer trial.Stop()
	select {
	case <-b.arrived:
	case <-trial.C:
		if req.Body != nil && !upload.ended.Load() {
			return &b.shown, nil
		}
	}
	if err := b.await(); err != nil {
		return nil, err
	}
	return &b.shown, nil
}

type grpcUpload struct {
	io.ReadCloser
	ended atomic.Bool
}

func (u *grpcUpload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	u.ended.Store(err != nil)
	return n, err
}

// A grpcBody ends with an error in place of EOF if the call's status is not OK.
type grpcBody struct {
	shown   http.Response
	arrived chan struct{} // closed once real or err is set
	real    *http.Response
	err     error
}

func (b *grpcBody) await() error {
	if <-b.arrived; b.err == nil && b.shown.Header == nil {
		b.shown.StatusCode, b.shown.Header = b.real.StatusCode, b.real.Header
	}
	return b.err
}

func (b *grpcBody) Read(p []byte) (int, error) {
	if err := b.await(); err != nil || len(p) == 0 {
		return 0, err
	}
	n, err := b.real.Body.Read(p)
	if errors.Is(err, io.EOF) {
		b.shown.Trailer = b.real.Trailer
		err = cmp.Or(judgeGRPC(b.real.Trailer), judgeGRPC(b.real.Header), err)
	}
	return n, err
}

// Close does not wait for the headers, which the end of the request's context will stop.
func (b *grpcBody) Close() error {
	go func() {
		if <-b.arrived; b.err == nil {
			b.real.Body.Close()
		}
	}()
	return nil
}

func rejectGRPC(w http.ResponseWriter, status int, why string) {
	code := codes.Internal
	if status == http.StatusNotFound {
		code = codes.Unimplemented
	}
	writeGRPC(w, code, why)
}

// refuseGRPC answers with the code that the gRPC adapter gives err.
func refuseGRPC(w http.ResponseWriter, err error) {
	code, why := codes.Unavailable, "no answer from the upstream"
	switch {
	case errors.Is(err, seawall.ErrLimited):
		code, why = codes.ResourceExhausted, "rate limit reached"
	case errors.Is(err, seawall.ErrRejected):
		code, why = codes.ResourceExhausted, "too many requests in flight"
	case errors.Is(err, seawall.ErrOpen):
		why = "circuit open"
	case errors.Is(err, context.DeadlineExceeded):
		code, why = codes.DeadlineExceeded, "no answer in time"
	}
	if errors.Is(err, seawall.ErrLimited) || errors.Is(err, seawall.ErrOpen) {
		w.Header().Set("Grpc-Retry-Pushback-Ms", seawallhttp.RetryAfter(err)+"000")
	}
	writeGRPC(w, code, why)
}

// writeGRPC answers with a status and no message.
func writeGRPC(w http.ResponseWriter, code codes.Code, why string) {
	w.Header().Set("Content-Type", grpcType)
	setStatus(w.Header(), "", code, why)
	w.WriteHeader(http.StatusOK)
}

// cutGRPC ends an answer that broke on its way from the upstream.
func cutGRPC(w http.ResponseWriter) {
	setStatus(w.Header(), http.TrailerPrefix, codes.Unavailable, "the upstream's answer was cut short")
}

func setStatus(h http.Header, prefix string, code codes.Code, why string) {
	h[prefix+"Grpc-Status"], h[prefix+"Grpc-Message"] = []string{strconv.Itoa(int(code))}, []string{"seawall: " + why}
}
