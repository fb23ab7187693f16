package seawallhttp

import (
	"cmp"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/deadline"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/stream"
)

// A discarded response is read to its end, which saves its connection, if that takes no more than this.
const (
	drainBytes = 16 << 10
	drainTime  = 10 * time.Millisecond
)

func hasBody(body io.ReadCloser) bool { return body != nil && body != http.NoBody }

// A leasedBody keeps its call's context alive until it has been read or is closed, and tells the call's
// trial if it breaks or stalls. It implements [inbound.Answer].
type leasedBody struct {
	io.ReadCloser
	lease  deadline.Lease
	upload *upload
	sized  bool // its length is declared, so it is no stream that may rightly be quiet

	closed, expected atomic.Bool
	steps            atomic.Int64 // starts and ends of reads, so odd during one
	seen             int64        // steps when Stalled last looked
}

func newLeasedBody(resp *http.Response, lease deadline.Lease, up *upload) *leasedBody {
	b := &leasedBody{ReadCloser: resp.Body, lease: lease, upload: up, sized: resp.ContentLength > 0}
	lease.Prolong(b)
	return b
}

func (b *leasedBody) Read(p []byte) (int, error) {
	began := time.Now()
	b.steps.Add(1)
	n, err := b.ReadCloser.Read(p)
	b.steps.Add(1)
	switch {
	case err == nil:
	case err == io.EOF, b.closed.Load(): // Close may interrupt a Read
		b.lease.Release()
	case b.upload.broken():
		b.lease.Fail(seawall.BadRequest(err))
	case time.Since(began) < inbound.StallTime:
		b.lease.Fail(err)
	case b.sized:
		b.GiveUp(err, time.Since(began))
	default:
		b.lease.Release() // a quiet stream, which its caller has left or an idle timeout has ended
	}
	return n, err
}

// Stalled implements [deadline.Stream]. It reports whether one read has been waiting since it was first asked.
func (b *leasedBody) Stalled() bool {
	steps := b.steps.Load()
	b.seen = cmp.Or(b.seen, steps)
	return (b.sized || b.expected.Load()) && steps%2 == 1 && steps == b.seen && !b.upload.unfinished()
}

func (b *leasedBody) ExpectProgress() { b.expected.Store(true) }

func (b *leasedBody) GiveUp(err error, pause time.Duration) {
	if b.upload.unfinished() {
		b.lease.Release() // the server may be waiting for the caller
	} else {
		b.lease.Fail(&deadline.Verdict{Record: stream.Record{Kind: stream.Timeout, Latency: pause, Err: err, Cause: "stalled body"}})
	}
}

func (b *leasedBody) Close() error {
	b.closed.Store(true)
	defer b.lease.Release()
	return b.ReadCloser.Close()
}

// discard disposes of a response that the caller will not get.
func discard(resp *http.Response) {
	if !hasBody(resp.Body) {
		return
	}
	if resp.ProtoMajor == 1 && resp.ContentLength <= drainBytes {
		giveUp := time.AfterFunc(drainTime, func() { resp.Body.Close() })
		_, _ = io.CopyN(io.Discard, resp.Body, drainBytes+1)
		if !giveUp.Stop() {
			return
		}
	}
	resp.Body.Close()
}
