package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"path"
	"strconv"
)

// A soakFault is what goes wrong in an exchange on purpose.
type soakFault string

const (
	noFault        soakFault = "none"
	earlyAnswer    soakFault = "the upstream answers before the upload ends"
	resetAtOnce    soakFault = "the upstream resets before it answers"
	resetInAnswer  soakFault = "the upstream resets in its answer"
	leaveInUpload  soakFault = "the client leaves in its upload"
	leaveInAnswer  soakFault = "the client leaves in the answer"
	lateUpload     soakFault = "the upload ends at about the timeout"
	connectionDies soakFault = "this request or another ends their HTTP/2 connection"
	refusedRequest soakFault = "the circuit is open"
)

// A soakPlan is one exchange. The client and the upstream each derive it from the seed and its number.
type soakPlan struct {
	id     uint64
	fault  soakFault
	route  string
	method string

	upload, answer                  []byte
	http2, http10, closes           bool // of the client
	chunkedUpload, expects, inParts bool
	status                          int
	framing                         string // of the answer: length, chunks or close
	trailers, hints, typed          bool
	endsConnection                  bool // of an HTTP/2 upstream
}

func (s *soak) plan(id uint64) *soakPlan {
	random := rand.New(rand.NewPCG(s.seed, id))
	percent := func(p float64) bool { return random.Float64()*100 < p }
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	bytes := func() []byte {
		most := 600
		if percent(25) {
			most = []int{5000, 5000, 70_000, 70_000, 70_000, 300_000}[random.IntN(6)]
		}
		return s.noise[random.IntN(1000):][:2+random.IntN(most)]
	}
	p := &soakPlan{
		id: id, fault: noFault, route: pick("plain", "plain", "plain", "plain", "retrying", "hedged", "http2", "http2", "grpc"),
		method: pick("GET", "GET", "GET", "POST", "POST", "POST", "POST", "PUT", "PATCH", "DELETE", "HEAD"),
		status: []int{200, 200, 200, 200, 200, 200, 200, 201, 204, 304, 404, 500}[random.IntN(12)],
		answer: bytes(), framing: pick("length", "length", "chunks"), http2: percent(5), closes: percent(1),
		hints: percent(5), typed: percent(70), inParts: percent(10),
	}
	p.http10 = !p.http2 && percent(2)
	if p.method[0] == 'P' {
		p.upload, p.chunkedUpload, p.expects = bytes(), !p.http10 && percent(25), !p.http10 && !p.http2 && percent(3)
	}
	if p.upload != nil && percent(25) {
		p.answer = s.noise[:64<<10] // long enough to be under way when the upload is cleared up
	}
	if percent(1) {
		p.framing = "close"
	}
	p.trailers = !p.http10 && percent(30)
	if percent(5) {
		p.fault = []soakFault{earlyAnswer, resetAtOnce, resetInAnswer, leaveInUpload, leaveInAnswer, lateUpload, refusedRequest, connectionDies}[random.IntN(8)]
		p.route, p.method, p.upload, p.expects, p.status = "plain", "POST", bytes(), false, 200
	}
	p.endsConnection = percent(2)
	switch p.fault {
	case connectionDies:
		p.route, p.endsConnection = "dying", percent(30)
	case resetAtOnce:
		if percent(50) {
			p.method, p.upload, p.chunkedUpload = "GET", nil, false // which net/http sends again
		}
	case lateUpload:
		p.route, p.http2 = "hasty", false
	case refusedRequest:
		p.route = "open"
	case leaveInUpload:
		p.http2 = false
	}
	if p.method == http.MethodHead || p.status == http.StatusNoContent || p.status == http.StatusNotModified {
		p.answer, p.framing = nil, "length"
	}
	return p
}

// mostRuns is how often the request may reach an upstream.
func (p *soakPlan) mostRuns() int {
	idempotent := p.method != http.MethodPost && p.method != http.MethodPatch
	switch {
	case p.fault == refusedRequest:
		return 0
	case idempotent && (p.fault == resetAtOnce || p.route == "hedged" || p.route == "retrying" && p.status == http.StatusInternalServerError):
		return 2
	default:
		return 1
	}
}

// arrive counts a request that has reached an upstream, and returns its plan.
func (s *soak) arrive(tag string) *soakPlan {
	id, _ := strconv.ParseUint(tag, 10, 64)
	p := s.plan(id)
	if runs := int(s.runs[id].Add(1)); runs > p.mostRuns() {
		s.fail(p, "the request ran too often", runs)
	}
	return p
}

func (s *soak) checkRequest(p *soakPlan, req *http.Request, upload []byte) {
	if req.Method != p.method || !bytes.Equal(upload, p.upload) || p.chunkedUpload && p.trailers && req.Trailer.Get("Sum") != p.tag() {
		s.fail(p, "the upstream got another request", nil)
	}
}

func (p *soakPlan) String() string {
	q := *p
	q.upload, q.answer = nil, nil
	return fmt.Sprintf("%d bytes up and %d down, %+v", len(p.upload), len(p.answer), q)
}

func (p *soakPlan) path() string { return "/" + p.route + "/" + p.tag() }
func (p *soakPlan) tag() string  { return strconv.FormatUint(p.id, 10) }

// appendBody frames data, and returns where in the message its first half ends.
func (p *soakPlan) appendBody(head, data []byte, framing string) (message []byte, middle int) {
	half := len(data) / 2
	if framing != "chunks" {
		if framing == "length" {
			head = fmt.Appendf(head, "Content-Length: %d\r\n", len(data))
		}
		head = append(head, "\r\n"...)
		return append(head, data...), len(head) + half
	}
	trailer := ""
	if p.trailers {
		head, trailer = append(head, "Trailer: Sum\r\n"...), "Sum: "+p.tag()+"\r\n"
	}
	head = fmt.Appendf(head, "Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", half, data[:half])
	return fmt.Appendf(head, "%x\r\n%s\r\n0\r\n%s\r\n", len(data)-half, data[half:], trailer), len(head)
}

// serveUpstream plays the upstream's part in each exchange on a connection.
func (s *soak) serveUpstream(conn *net.TCPConn) {
	defer conn.Close()
	var message []byte
	var upload bytes.Buffer
	for reader := bufio.NewReader(conn); ; {
		req, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		p := s.arrive(path.Base(req.URL.Path))
		if req.Header.Get("Expect") != "" {
			_, _ = io.WriteString(conn, "HTTP/1.1 100 Continue\r\n\r\n")
		}
		if p.fault != earlyAnswer {
			upload.Reset()
			if _, err := upload.ReadFrom(req.Body); err != nil {
				return // if the plan did not call for that, the client will see
			}
			s.checkRequest(p, req, upload.Bytes())
		}

		message = message[:0]
		if p.hints {
			message = append(message, "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"...)
		}
		message = fmt.Appendf(message, "HTTP/1.1 %d Planned\r\nExchange: %d\r\n", p.status, p.id)
		if p.typed && p.answer != nil {
			message = append(message, "Content-Type: application/x-soak\r\n"...)
		}
		last := p.framing == "close" || p.fault == earlyAnswer
		if last {
			message = append(message, "Connection: close\r\n"...)
		}
		var middle int
		message, middle = p.appendBody(message, p.answer, p.framing)
		switch {
		case p.fault == resetAtOnce, p.fault == resetInAnswer:
			if p.fault == resetInAnswer {
				_, _ = conn.Write(message[:middle])
			}
			_ = conn.SetLinger(0)
			return
		case p.inParts:
			_, _ = conn.Write(message[:middle]) // if it fails, so does the next read
			message = message[middle:]
		}
		if _, _ = conn.Write(message); last {
			_ = conn.CloseWrite()
			_, _ = io.Copy(io.Discard, reader) // a close with data unread would be a reset
			return
		}
	}
}
