package seawallhttp

import (
	"io"
	"net/http"
	"time"

	"github.com/seawall-go/seawall/internal/deadline"
)

// A discarded response is read to its end, which saves its connection, if that takes no more than this.
const (
	drainBytes = 16 << 10
	drainTime  = 10 * time.Millisecond
)

func hasBody(body io.ReadCloser) bool { return body != nil && body != http.NoBody }

// A leasedBody keeps its call's context alive until it has been read or is closed.
type leasedBody struct {
	io.ReadCloser
	lease deadline.Lease
}

func (b *leasedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.lease.Release()
	}
	return n, err
}

func (b *leasedBody) Close() error {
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
