package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAddressWithNoHostIsOnLoopback(t *testing.T) {
	for _, address := range []string{"0", ":0", " 127.0.0.1:0 "} {
		listener, err := listen("--listen", address)
		require.NoError(t, err)
		assert.Regexp(t, `^127\.0\.0\.1:`, listener.Addr())
		_, err = listen("--admin", listener.Addr().String())
		require.ErrorContains(t, err, "--admin "+listener.Addr().String()+": bind: ")
		listener.Close()
	}
}

func TestABadAddressIsNamedWithItsFlag(t *testing.T) {
	for _, address := range []string{"", "localhost", "65536", "-1", "http://127.0.0.1:80", "::1"} {
		_, err := listen("--listen", address)
		require.ErrorContains(t, err, `--listen "`+address+`": want HOST:PORT`)
	}
}

func TestShutdownCancelsRequestsOnlyAfterTheDrain(t *testing.T) {
	for drain, want := range map[time.Duration]string{0: "canceled", time.Hour: "finished"} {
		listener, err := listen("--listen", "0")
		require.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() {
			handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				stop()
				if drain == 0 {
					<-r.Context().Done()
				}
				fmt.Fprint(w, map[bool]string{true: "finished", false: "canceled"}[r.Context().Err() == nil])
			})
			stopped <- serve(ctx, slog.New(slog.DiscardHandler), site{listener: listener, handler: handler, drain: drain})
		}()
		resp, err := http.Get("http://" + listener.Addr().String())
		require.NoError(t, err)
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		assert.Equal(t, want, string(body))
		require.NoError(t, <-stopped)
	}
}
