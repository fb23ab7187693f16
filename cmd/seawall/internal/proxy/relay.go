package proxy

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/cmd/seawall/internal/listener"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/internal/limit"
)

// headerWait is how long an answer's headers wait for the start of its body, to share a packet with it.
const headerWait = 10 * time.Millisecond

var errSilent = errors.New("the upstream fell silent")

type buffer [64 << 10]byte

// progress is the state of an answer's body, which the exchange's timer looks at.
type progress struct {
	body     io.Closer
	timer    *time.Timer
	endless  bool      // it may rightly pause for any time
	moved    time.Time // when the answer or the upload last did
	uploaded int64
	over     bool
	stopped  error // why we closed the body, if we did
}

// relay sends resp to the client. If its body breaks, the client sees an error.
func (x *exchange) relay(resp *http.Response) {
	defer resp.Body.Close()
	if x.grpc && resp.Header == nil {
		if _, err := resp.Body.Read(nil); resp.Header == nil { // see grpcTransport
			x.refuse(err)
			return
		}
	}
	x.writeHeader(resp)
	if resp.Body == http.NoBody {
		return
	}

	upstreamErr, clientErr := x.copyBody(resp)
	broke := upstreamErr != nil && x.in.Context().Err() == nil && x.body.Broken() == nil
	abandoned := upstreamErr != nil && x.in.Context().Err() != nil && resp.ContentLength > 0 && x.pause() >= inbound.StallTime
	if x.verdict == served && (broke || abandoned || x.grpc && failedGRPC(resp.Trailer)) {
		x.verdict = failed
	}
	if upstreamErr == nil && clientErr == nil {
		x.writeTrailer(resp)
		return
	}
	if broke {
		x.route.warn("an answer was cut short", "error", upstreamErr)
	}
	if x.grpc && clientErr == nil {
		cutGRPC(x.w)
		return
	}
	x.abort()
}

func (x *exchange) writeHeader(resp *http.Response) {
	h := x.w.Header()
	removeHopByHop(resp.Header)
	h["Content-Type"], h["Content-Length"] = nil, nil // or net/http would add them where the upstream gave none
	maps.Copy(h, resp.Header)
	if location := h["Location"]; len(location) > 0 {
		if path, ok := x.relocate(location[0]); ok {
			h.Set("Location", path)
		}
	}
	if len(resp.Trailer) > 0 {
		h["Trailer"], h["Content-Length"] = []string{strings.Join(slices.Sorted(maps.Keys(resp.Trailer)), ", ")}, nil
	}
	if _, ours := resp.Body.(*fallbackBody); !ours {
		x.body.Duplex()
	}
	x.w.WriteHeader(resp.StatusCode)
}

func (x *exchange) writeTrailer(resp *http.Response) {
	for name, values := range resp.Trailer {
		h := x.w.Header()
		delete(h, name) // a header of the same name would be sent again
		h[http.TrailerPrefix+name] = values
	}
}

// copyBody passes on each part as it comes. It says which side failed, if one did.
func (x *exchange) copyBody(resp *http.Response) (upstreamErr, clientErr error) {
	events := isEventStream(resp.Header)
	x.mu.Lock()
	x.progress = progress{body: resp.Body, endless: events || x.grpc, moved: time.Now()}
	if resp.Header["Grpc-Status"] == nil { // that answer must be a single frame
		x.progress.timer = time.AfterFunc(headerWait, x.checkProgress)
	}
	x.mu.Unlock()
	var meter *inbound.Meter // over HTTP/1 the listener has one
	if x.in.ProtoMajor > 1 {
		meter = x.proxy.options.Stalls.Watch("", x.in.RemoteAddr, limit.WriteStall, func() {
			_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(-time.Second)) // ours supports it
		})
		defer meter.Close()
	}

	buf := x.route.upstreams.buffers.Get().(*buffer)
	defer x.route.upstreams.buffers.Put(buf)
	for upstreamErr == nil && clientErr == nil {
		var n int
		if n, upstreamErr = resp.Body.Read(buf[:]); n > 0 {
			meter.Begin()
			clientErr = x.write(buf[:n], upstreamErr == nil)
			meter.End(n)
		}
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	if x.progress.over = true; x.progress.timer != nil {
		x.progress.timer.Stop()
	}
	if _, status := errors.AsType[*grpcStatus](upstreamErr); status || upstreamErr == io.EOF {
		return nil, clientErr
	}
	if x.progress.stopped != nil {
		upstreamErr = x.progress.stopped
	}
	return upstreamErr, clientErr
}

func (x *exchange) write(part []byte, more bool) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	_, err := x.w.Write(part)
	if more && err == nil {
		err = http.NewResponseController(x.w).Flush()
		x.progress.moved = time.Now()
	}
	return err
}

// checkProgress sends headers that are still waiting, and gives up on a body that has paused for too long.
func (x *exchange) checkProgress() {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := &x.progress
	if p.over {
		return
	}
	_ = http.NewResponseController(x.w).Flush() // if it fails, so does the next write
	silence := x.route.silence()
	if silence == seawall.Off || p.endless {
		return
	}
	if answer, ok := p.body.(inbound.Answer); ok {
		answer.ExpectProgress()
	}
	if uploaded := x.body.Count(); uploaded != p.uploaded {
		p.uploaded, p.moved = uploaded, time.Now()
	}
	if left := silence - time.Since(p.moved); left > 0 {
		p.timer.Reset(left)
	} else {
		p.stop(errSilent)
	}
}

func (p *progress) stop(why error) {
	p.stopped = why
	go func(body io.Closer, pause time.Duration) { // over HTTP/2, Close can wait for the upload
		if answer, ok := body.(inbound.Answer); ok && errors.Is(why, errSilent) {
			answer.GiveUp(why, pause)
		}
		body.Close()
	}(p.body, time.Since(p.moved))
}

// pause is how long the answer has not moved.
func (x *exchange) pause() time.Duration {
	x.mu.Lock()
	defer x.mu.Unlock()
	return time.Since(x.progress.moved)
}

// abort ends an answer so that the client cannot take it for a whole one.
func (x *exchange) abort() {
	conn := http.NewResponseController(x.w)
	_ = conn.Flush() // the client may have gone
	if !x.in.ProtoAtLeast(1, 1) {
		// With no length and no chunks, an orderly close would be the end of the answer.
		x.body.Abandon()
		if raw, _, err := conn.Hijack(); err == nil {
			listener.Reset(raw)
		}
	}
	panic(http.ErrAbortHandler)
}

func isEventStream(h http.Header) bool {
	const kind = "text/event-stream"
	value := h["Content-Type"]
	return len(value) > 0 && len(value[0]) >= len(kind) && strings.EqualFold(value[0][:len(kind)], kind)
}
