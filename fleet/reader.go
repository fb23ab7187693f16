package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	minRetry  = 250 * time.Millisecond
	maxRetry  = 4 * time.Second
	readBytes = 16 << 10

	notAFeed = "not a feed such as /seawall.stream or /hystrix.stream"
)

var (
	errStalled   = errors.New("stalled")
	errDuplicate = errors.New("duplicate")
	errEnded     = errors.New("the feed ended")
)

// A reader follows one feed, and connects again whenever that ends.
type reader struct {
	fleet  *Fleet
	target *target
	endpoint
	unreadable bool // the last that it sent was of no use, so a ping does not show that it is up
}

func (r *reader) run(ctx context.Context) {
	client := r.client()
	defer client.CloseIdleConnections()
	longest := max(min(maxRetry, r.fleet.options.Expiry/2), minRetry) // so that a host is not let expire between connections
	for wait := minRetry; ; wait = min(2*wait, longest) {
		began := time.Now()
		err := r.connect(ctx, client)
		if ctx.Err() != nil {
			return
		}
		r.fleet.locked(func() { r.failed(err) })
		if time.Since(began) > maxRetry {
			wait = minRetry
		}
		select {
		case <-time.After(wait/2 + rand.N(wait/2)):
		case <-ctx.Done():
			return
		}
	}
}

// client follows no redirect to another host, so that targets come from the operator alone.
func (r *reader) client() *http.Client {
	transport := r.fleet.options.Transport.Clone()
	if r.address != "" {
		dial := transport.DialContext
		if dial == nil {
			dial = new(net.Dialer).DialContext
		}
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) { return dial(ctx, network, r.address) }
	}
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme || len(via) > 3 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

func (r *reader) failed(err error) {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the rest may hold credentials
	}
	switch {
	case errors.Is(err, errDuplicate):
	case errors.Is(err, errStalled):
		r.target.Skipped.Stalled++
		r.fleet.setState(r.target, stateSilent, fmt.Sprintf("nothing came for %v", r.fleet.options.Expiry))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		r.fleet.setState(r.target, stateDown, "it closed the connection")
	default:
		r.fleet.setState(r.target, stateDown, err.Error())
	}
}

// connect reads one connection, and returns why it ended.
func (r *reader) connect(ctx context.Context, client *http.Client) (err error) {
	request, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(r.fleet.options.Expiry, func() { cancel(errStalled) })
	defer func() {
		watchdog.Stop()
		cancel(err)
		err = context.Cause(request)
	}()
	r.fleet.locked(func() { r.target.hangUp = func() { cancel(errDuplicate) } })

	get, err := http.NewRequestWithContext(request, http.MethodGet, r.url, nil)
	if err != nil {
		return err
	}
	get.Header.Set("Accept", "text/event-stream")
	response, err := client.Do(get)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // empty if there is none
	switch {
	case response.StatusCode == http.StatusNotFound && response.Request.URL.Path == defaultPath:
		return errors.New("the answer was 404 Not Found for " + defaultPath + ": give the feed's path, such as /hystrix.stream")
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("the answer was %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case mediaType == "text/html":
		return errors.New("the answer was a page, " + notAFeed)
	}
	c := &connection{reader: r, watchdog: watchdog, decoder: decoder{url: r.url + " " + r.address, batches: &r.fleet.batches}}
	return c.follow(ctx, response.Body, mediaType == "text/event-stream")
}
