package seawallhttp

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/deadline"
)

// A discarded response is read to its end, which saves its connection, if that takes no more than this.
const (
	drainBytes = 16 << 10
	drainTime  = 10 * time.Millisecond
)

func hasBody(body io.ReadCloser) bool { return body != nil && body != http.NoBody }

// A leasedBody keeps its call's context alive until it has been read or is closed, and tells the call's
// trial if it breaks.
type leasedBody struct {
	io.ReadCloser
	lease  deadline.Lease
	upload *upload
	closed atomic.Bool
}

func (b *leasedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	switch {
	case err == nil:
	case err == io.EOF, b.closed.Load(): // Close may interrupt a Read
		b.lease.Release()
	case b.upload.broken():
		b.lease.Fail(seawall.BadRequest(err))
	default:
		b.lease.Fail(err)
	}
	return n, err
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
