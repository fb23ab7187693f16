package proxy

import (
	"bytes"
	"io"
	"net/http"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/internal/limit"
)

// smallBytes is the size up to which a body usually arrives in one piece.
const smallBytes = 4 << 10

// attachBody gives out its body. That streams through, unless a retry or hedge could need it again, or it is
// small and arrives at once, in which case it can share a packet with the headers.
func (x *exchange) attachBody(out *http.Request) error {
	if x.body == nil {
		out.Body = nil
		return nil
	}
	size, settings := x.in.ContentLength, x.route.settings()
	repeats := settings.Attempts > 1 || settings.Hedge > 0 || settings.HedgePercentile > 0
	var wanted int64 // bytes to wait for
	switch {
	case size < 0 && x.protocol == grpc: // which has no trailers, and can then end its upload in the frame of its last message
	case size < 0 && x.in.Trailer == nil:
		x.in.Trailer = http.Header{} // which net/http fills in, even with trailers that were not announced
		out.Trailer = x.in.Trailer
	case size < 0 || len(x.in.Trailer) > 0:
		out.ContentLength = -1 // HTTP/1 has trailers only after chunks
	case repeats && size <= limit.ReplayBytes && x.route.retryable(x.in) && x.proxy.replays.TryAcquire(size):
		x.held, wanted = size, size
	case size <= smallBytes && x.in.Header["Expect"] == nil && x.route.command.State() == breaker.Closed:
		wanted = 1 // a refusal must not wait even for this
	}

	var start []byte
	if wanted > 0 {
		x.body.Watch(x.proxy.options.Stalls, "", settings.Timeout)
		start = make([]byte, size)
		n, err := io.ReadAtLeast(x.body, start, int(wanted))
		if x.body.Unwatch(); err != nil {
			return err
		}
		if start = start[:n]; int64(n) == size {
			delete(out.Header, "Expect") // the client has had its answer to that
			out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(start)), nil }
			out.Body, _ = out.GetBody()
			return nil
		}
		x.body.Unread(start)
	}
	out.Body = x.body
	return nil
}

// streamed reports whether out's body comes straight from the client.
func streamed(out *http.Request) bool {
	_, ok := out.Body.(*inbound.Body)
	return ok
}
