package main

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

const readBytes = 64 << 10

// A load is clients that repeat one exchange. They and the upstream work on bare sockets, so that the proxy is
// what limits the rate.
type load struct {
	name                    string
	clients, upload, answer int
}

// rate is the requests a second that clients get answered in one round.
func (l load) rate(clients []net.Conn, round time.Duration) float64 {
	const headers = "Host: users.test\r\nUser-Agent: bench\r\nAccept: */*"
	request := fmt.Appendf(nil, "GET /0/%d?full=1 HTTP/1.1\r\n%s\r\n\r\n", l.answer, headers)
	if l.upload > 0 {
		request = message(fmt.Sprintf("POST /%d/%d HTTP/1.1\r\n%s", l.upload, l.answer, headers), l.upload)
	}
	var done atomic.Int64
	var wg sync.WaitGroup
	start := time.Now()
	for _, conn := range clients {
		wg.Go(func() {
			reader := bufio.NewReaderSize(conn, readBytes)
			for time.Since(start) < round {
				measure.Must(conn.Write(request))
				if status := measure.Must(reader.Peek(12)); string(status) != "HTTP/1.1 200" {
					panic("the proxy answered " + string(status))
				}
				measure.Must(0, skipMessage(reader, l.answer))
				done.Add(1)
			}
		})
	}
	wg.Wait()
	return float64(done.Load()) / time.Since(start).Seconds()
}

// serveUpstream takes the sizes of the request's body and of the answer's from the path.
func serveUpstream(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			var last, method string
			var upload, answer int
			var response []byte
			for reader := bufio.NewReaderSize(conn, readBytes); ; {
				line, err := reader.ReadSlice('\n')
				if err == nil && string(line) != last {
					last = string(line)
					measure.Must(fmt.Sscanf(last, "%s /%d/%d", &method, &upload, &answer))
					response = message("HTTP/1.1 200 OK", answer)
				}
				if err != nil || skipMessage(reader, upload) != nil {
					return
				}
				_, _ = conn.Write(response) // if it fails, so does the next read
			}
		}()
	}
}

func message(head string, size int) []byte {
	return fmt.Appendf(nil, "%s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", head, size, strings.Repeat("7", size))
}

func skipMessage(reader *bufio.Reader, size int) error {
	for {
		line, err := reader.ReadSlice('\n')
		if err != nil {
			return err
		}
		if len(line) == len("\r\n") {
			_, err = reader.Discard(size)
			return err
		}
	}
}
