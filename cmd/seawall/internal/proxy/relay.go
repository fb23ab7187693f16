package proxy

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/cmd/seawall/internal/listener"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/internal/limit"
)

// headerWait is how long an answer's headers wait for the start of its body, to share a packet with it.
const headerWait = 10 * time.Millisecond

var errSilent = errors.New("the upstream fell silent")

type buffer [64 << 10]byte

// progress is the state of an answer, which the exchange's timer looks at.
type progress struct {
	resp     *http.Response
	timer    *time.Timer
	held     []byte // the start of the body, while the headers are held back too
	holding  bool
	moved    time.Time // when the answer or the upload last did
	uploaded int64
	passed   int64 // bytes of the answer
	over     bool
	silent   bool // so we closed the body
}

// relay sends resp to the client. If its body breaks, the client sees an error.
func (x *exchange) relay(resp *http.Response) {
	defer resp.Body.Close()
	if resp.Body == http.NoBody {
		x.writeHeader(resp)
		return
	}
	upstreamErr, clientErr := x.copyBody(resp)
	if upstreamErr == nil && clientErr == nil {
		x.writeTrailer(resp)
		return
	}
	if upstreamErr != nil && x.caller.Err() == nil && !x.late() && x.body.Broken() == nil {
		x.route.warn("an answer was cut short", "error", upstreamErr)
	}
	if x.protocol == grpc && clientErr == nil {
		cutGRPC(x.w, x.late())
		return
	}
	// An HTTP/1 client that has the declared length takes the answer for whole, and reuses its connection.
	if whole := x.w.Header()["Content-Length"] != nil && x.progress.passed == resp.ContentLength; !whole || x.in.ProtoMajor > 1 || clientErr != nil {
		x.abort()
	}
}

func (x *exchange) writeHeader(resp *http.Response) {
	h := x.w.Header()
	removeHopByHop(resp.Header)
	if !x.route.internal() {
		delete(resp.Header, hop.Shed)
		delete(resp.Header, hop.Retried)
	}
	if !x.route.internal() || !x.proxy.options.Internal {
		delete(resp.Header, hop.Adaptive)
	}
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
	if resp.StatusCode >= http.StatusBadRequest || x.protocol != plain {
		inbound.NoteFailure(h, x.request)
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

// copyBody passes on the headers, and each part as it comes. It says which side failed, if one did.
func (x *exchange) copyBody(resp *http.Response) (upstreamErr, clientErr error) {
	x.begin(resp)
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
	p := &x.progress
	if p.over = true; p.timer != nil {
		p.timer.Stop()
	}
	if _, status := errors.AsType[*rpcStatus](upstreamErr); status || upstreamErr == io.EOF {
		upstreamErr = nil
	} else if p.silent {
		upstreamErr = errSilent
	} else if p.holding {
		delete(resp.Header, "Content-Length") // trailers may have been lost, so the client must see the cut
	}
	return upstreamErr, cmp.Or(clientErr, x.release(resp))
}

// begin writes or holds the headers of an answer that has a body.
//
// HTTP/2 can have trailers after a declared length, with no warning, but HTTP/1.1 has them only after chunks. So a
// small body waits a moment for its end, and a large one loses its length if the client has asked for trailers.
func (x *exchange) begin(resp *http.Response) {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := &x.progress
	p.resp = resp
	if resp.ProtoMajor > x.in.ProtoMajor && x.in.ProtoMinor > 0 && resp.ContentLength >= 0 && len(resp.Trailer) == 0 {
		if p.holding = resp.ContentLength <= int64(len(buffer{})); x.in.Header["Te"] != nil {
			delete(resp.Header, "Content-Length")
		}
	}
	if p.holding {
		p.resp = new(*resp) // the timer must not look at trailers that a read is filling in
	} else {
		x.writeHeader(resp)
	}
	if resp.Header["Grpc-Status"] == nil { // that answer must be a single frame
		p.timer = time.AfterFunc(headerWait, x.checkProgress)
	}
}

// release writes what has been held, if anything has. x.mu is held.
func (x *exchange) release(resp *http.Response) (err error) {
	if p := &x.progress; p.holding {
		p.holding = false
		x.writeHeader(resp)
		_, err = x.w.Write(p.held)
	}
	return err
}

func (x *exchange) write(part []byte, more bool) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.progress.passed += int64(len(part))
	if p := &x.progress; p.holding {
		p.held = append(p.held, part...)
		return nil
	}
	_, err := x.w.Write(part)
	if more && err == nil {
		err = http.NewResponseController(x.w).Flush()
		x.progress.moved = time.Now()
	}
	return err
}

// checkProgress sends what is still waiting, and gives up on a body that has paused for too long.
func (x *exchange) checkProgress() {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := &x.progress
	if p.over {
		return
	}
	if p.holding {
		delete(p.resp.Header, "Content-Length") // trailers may yet come
	}
	_ = x.release(p.resp) // if either fails, so does the next write
	_ = http.NewResponseController(x.w).Flush()
	silence := x.route.silence()
	if silence == seawall.Off || x.protocol != plain || inbound.IsEventStream(p.resp.Header) { // these may rightly pause for any time
		return
	}
	if uploaded := x.body.Count(); uploaded != p.uploaded || p.moved.IsZero() {
		p.uploaded, p.moved = uploaded, time.Now()
	}
	if left := silence - time.Since(p.moved); left > 0 {
		p.timer.Reset(left)
		return
	}
	p.silent = true
	go func(body io.Closer) { // over HTTP/2, Close can wait for the upload
		if answer, ok := body.(inbound.Answer); ok {
			answer.GiveUp()
		}
		body.Close()
	}(p.resp.Body)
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
