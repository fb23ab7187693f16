package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
)

// serveCrowd answers /endless for as long as it is read, and other requests once it has read them.
func serveCrowd(conn *net.TCPConn) {
	defer conn.Close()
	_ = conn.SetWriteBuffer(4 << 10) // small buffers keep the test light
	for reader := bufio.NewReader(conn); ; {
		req, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		if req.URL.Path == "/endless" {
			part := []byte("HTTP/1.1 200 OK\r\n\r\n" + strings.Repeat("x", 64<<10))
			for err == nil {
				_, err = conn.Write(part)
			}
			return
		}
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
	}
}

func TestHealthyClientsAreServedInACrowdOfStalledOnes(t *testing.T) {
	for _, c := range []struct {
		descriptors, readers, uploads int
		logs                          string
	}{
		{8192, 1000, 1000, "the slowest uploads are being cut off"},
		{256, 130, 0, "out of file descriptors"},
		{256, 0, 300, "out of file descriptors"},
	} {
		t.Run(fmt.Sprintf("%d descriptors, %d readers, %d uploads", c.descriptors, c.readers, c.uploads), func(t *testing.T) {
			proxy := start(t, "sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, c.descriptors), "sh",
				binary, "proxy", "--listen", "0", "--admin", "0", "--name", "api", "--upstream", "http://"+serveSockets(t, serveCrowd))
			front := proxy.url("proxy")
			attach := func(request string) net.Conn {
				conn, err := net.Dial("tcp", strings.TrimPrefix(front, "http://"))
				require.NoError(t, err)
				t.Cleanup(func() { conn.Close() })
				require.NoError(t, conn.(*net.TCPConn).SetReadBuffer(4<<10))
				_, err = io.WriteString(conn, request)
				require.NoError(t, err)
				return conn
			}
			var readers []net.Conn
			for range c.readers {
				readers = append(readers, attach("GET /endless HTTP/1.1\r\nHost: a\r\n\r\n"))
			}
			if c.uploads > 0 {
				for _, conn := range readers { // until its answer begins, a reader has a slot that an upload is to fill
					require.NoError(t, conn.SetReadDeadline(time.Now().Add(patience)))
					_, err := conn.Read(make([]byte, 1))
					require.NoError(t, err)
				}
			}
			for range c.uploads {
				go func(conn net.Conn) {
					for err := error(nil); err == nil; _, err = io.WriteString(conn, "x") {
						time.Sleep(2 * time.Second)
					}
				}(attach("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n\r\nx"))
			}
			if c.uploads >= seawall.Defaults().MaxConcurrent {
				// Until the proxy has connected them and they lag, they are a burst like any other, whose excess is refused.
				time.Sleep(2 * time.Second)
			}

			const clients, each = 8, 250
			var served atomic.Int32
			var running sync.WaitGroup
			for i := range clients {
				running.Go(func() {
					client := &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: i%2 == 0}}
					defer client.CloseIdleConnections()
					for range each {
						if resp, err := client.Post(front, "text/plain", strings.NewReader("order")); err == nil {
							if body, _ := io.ReadAll(resp.Body); string(body) == "ok" {
								served.Add(1)
							}
							resp.Body.Close()
						}
						time.Sleep(5 * time.Millisecond)
					}
				})
			}
			running.Wait()
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", proxy.cmd.Process.Pid))
			t.Logf("%d of %d served, %s", served.Load(), clients*each, regexp.MustCompile(`VmHWM.*`).Find(status))
			assert.GreaterOrEqual(t, float64(served.Load())/(clients*each), 0.999)
			proxy.await(c.logs)
			assert.NotContains(t, proxy.log(), "circuit open")
			assert.NotContains(t, proxy.log(), "socket: too many open files", "a request that waits for a descriptor counts only by its outcome")
		})
	}
}
