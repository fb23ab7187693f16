package proxy

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCancelingARequestAsItsAnswerComesSparesTheNextOnItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			client, server := net.Pipe()
			go func() {
				for reader := bufio.NewReader(server); ; {
					if _, err := http.ReadRequest(reader); err != nil {
						return
					}
					_, _ = io.WriteString(server, "HTTP/1.1 204 No Content\r\n\r\n")
				}
			}()
			return client, nil
		}}
		defer transport.CloseIdleConnections()
		send := func(ctx context.Context) error {
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://upstream/", nil)
			_, err := sendWithHandover(transport, req)
			return err
		}

		first, cancel := context.WithCancel(t.Context())
		second := make(chan error, 1)
		_ = send(httptrace.WithClientTrace(first, &httptrace.ClientTrace{PutIdleConn: func(error) {
			go func() { second <- send(t.Context()) }()
			time.Sleep(time.Millisecond) // in which the second takes the connection
			cancel()
			time.Sleep(time.Millisecond)
		}}))
		assert.NoError(t, <-second)
		time.Sleep(time.Second)
	})
}
