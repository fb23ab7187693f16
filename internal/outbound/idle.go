package outbound

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A server closes a connection that has been idle for some time. A request that crosses that close is
// lost, and a POST cannot be sent again. So such a request takes only a connection that has been idle for
// clearly less than the server allows. Few servers say how long that is, but a connection that is found open
// shows a time that they allow.
const (
	// leastIdleLimit is what every server is taken to allow until it shows otherwise.
	leastIdleLimit = time.Second
	// idleMargin covers a round trip, and the spread of a server's timers.
	idleMargin = 250 * time.Millisecond
	// busyIdle is the idle time below which a lost connection says nothing of the server's limit.
	busyIdle = 20 * time.Millisecond
	// idleMemory is how long a limit is kept, since a loss can have other causes.
	idleMemory = 10 * time.Minute
)

// mayBeClosing reports whether the request should avoid a connection that has been idle for so long.
func (t *progress) mayBeClosing(idle time.Duration) bool {
	if idle < busyIdle {
		return false
	}
	h := t.sender.host(t.req.URL.Host)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.foundOpen = max(h.foundOpen, idle, leastIdleLimit)
	safe := h.foundOpen - idleMargin
	if time.Now().Before(h.limitEnds) {
		safe = h.idleLimit
	}
	return idle > safe && !t.resendable()
}

// resendable reports whether net/http sends the request again if its connection drops.
func (t *progress) resendable() bool {
	if t.Stream != nil || t.Resend {
		return false
	}
	switch t.req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return t.req.Header["Idempotency-Key"] != nil || t.req.Header["X-Idempotency-Key"] != nil
}

// learnFromLoss takes a connection that ended with no answer for one that the server was closing.
func (t *progress) learnFromLoss(last try) {
	if last.idle >= busyIdle && !last.heard && !last.skipped && t.ctx.Err() == nil {
		t.limitIdle(last.idle - min(idleMargin, last.idle/2))
	}
}

// learnKeepAlive takes the limit from a header such as "Keep-Alive: timeout=5, max=100".
func (t *progress) learnKeepAlive(header http.Header) {
	for _, value := range header["Keep-Alive"] {
		for parameter := range strings.SplitSeq(value, ",") {
			name, text, _ := strings.Cut(parameter, "=")
			seconds, err := strconv.ParseUint(strings.Trim(text, `" `), 10, 16)
			if err == nil && strings.EqualFold(strings.TrimSpace(name), "timeout") {
				announced := time.Duration(seconds) * time.Second
				t.limitIdle(max(announced-time.Second, announced/2))
			}
		}
	}
}

// limitIdle sets the host's limit. A lower one that is still in force stays.
func (t *progress) limitIdle(limit time.Duration) {
	h, now := t.sender.host(t.req.URL.Host), time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if limit <= h.idleLimit || now.After(h.limitEnds) {
		h.idleLimit, h.limitEnds = limit, now.Add(idleMemory)
	}
}
