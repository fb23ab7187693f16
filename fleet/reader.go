package fleet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/seawall-go/seawall/internal/limit"
)

const (
	minRetry = 250 * time.Millisecond
	maxRetry = 4 * time.Second
	// maxOverflows is how many times over one event may fill the buffer before its connection is dropped.
	maxOverflows = 64
	readBytes    = 16 << 10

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
	transport.ReadBufferSize = readBytes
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
	default:
		r.fleet.setState(r.target, stateDown, err.Error())
	}
}

// connect reads one connection, and returns why it ended.
func (r *reader) connect(ctx context.Context, client *http.Client) (err error) {
	connection, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(r.fleet.options.Expiry, func() { cancel(errStalled) })
	defer func() {
		watchdog.Stop()
		cancel(err)
		err = context.Cause(connection)
	}()
	r.fleet.locked(func() { r.target.hangUp = func() { cancel(errDuplicate) } })

	request, err := http.NewRequestWithContext(connection, http.MethodGet, r.url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "text/event-stream")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return r.readAnswer(ctx, response, &watchedReader{response.Body, watchdog, r.fleet.options.Expiry})
}

// readAnswer follows a response if it is a feed, and otherwise says what it is.
func (r *reader) readAnswer(ctx context.Context, response *http.Response, content io.Reader) error {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // empty if there is none
	switch {
	case response.StatusCode == http.StatusNotFound && response.Request.URL.Path == defaultPath:
		return errors.New("the answer was 404 Not Found for " + defaultPath + ": give the feed's path, such as /hystrix.stream")
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("the answer was %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case mediaType == "text/html":
		return errors.New("the answer was a page, " + notAFeed)
	}

	body := bufio.NewReaderSize(content, 1) // only for Peek
	_, err := body.Peek(1)
	isFeed := false
	markUp := func() {
		if !isFeed {
			isFeed = true
			r.fleet.locked(r.up)
		}
	}
	// What says that it is a feed may have only pings to send. Anything else has to show a record.
	if err == nil && mediaType == "text/event-stream" {
		markUp()
	}
	if err = r.read(ctx, body, markUp); !isFeed && mediaType != "text/event-stream" && (errors.Is(err, errEnded) || errors.Is(err, sse.ErrUnexpectedEOF)) {
		return errors.New("the answer was " + notAFeed)
	}
	return err
}

func (r *reader) up() {
	if r.target.State != stateDuplicate { // which only its records can disprove
		r.fleet.setState(r.target, stateUp, "")
	}
}

// read goes on past an event that is too large, by treating the rest of its line as a comment.
func (r *reader) read(ctx context.Context, body io.Reader, onEvent func()) error {
	d, overflows := &decoder{url: r.url + " " + r.address}, 0
	var data []byte
	for input := body; ; input = io.MultiReader(strings.NewReader(":"), body) {
		var ended error
		for event, err := range sse.Read(input, &sse.ReadConfig{MaxEventSize: limit.FleetRecordBytes}) {
			if ended = err; err != nil {
				break
			}
			onEvent()
			overflows, data = 0, append(data[:0], event.Data...)
			u, err := d.event(event.Type, data)
			if errors.Is(err, errVersion) {
				return err
			} else if err != nil {
				r.fleet.locked(func() { r.target.Skipped.Malformed++ })
			}
			if u != nil {
				u.target = r.target
				r.fleet.send(ctx, u)
			}
		}
		switch overflows++; {
		case ended == nil:
			return errEnded
		case !errors.Is(ended, bufio.ErrTooLong):
			return ended
		case overflows == 1:
			r.fleet.locked(func() { r.target.Skipped.Oversized++ })
		case overflows > maxOverflows:
			return fmt.Errorf("a record has no end, and the limit is %d bytes", limit.FleetRecordBytes)
		}
	}
}

// A watchedReader holds off a watchdog for as long as bytes come, pings included.
type watchedReader struct {
	io.Reader
	watchdog *time.Timer
	patience time.Duration
}

func (w *watchedReader) Read(p []byte) (int, error) {
	w.watchdog.Reset(w.patience)
	return w.Reader.Read(p)
}
