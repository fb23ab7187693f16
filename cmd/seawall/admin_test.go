package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
)

const testToken = "0123456789abcdef-s3cret"

func writeToken(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// boundTo is a listener that only has an address.
type boundTo struct {
	net.Listener
	ip string
}

func (b boundTo) Addr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(b.ip), Port: 7979} }

func TestAnAdminAddressAnswersOnlyItsOwnNames(t *testing.T) {
	eng := seawall.New(nil)
	defer eng.Close()
	const loopback = "localhost LOCALHOST:80 localhost.:7979 app.localhost 127.0.0.1:7979 127.8.8.8 [::1] [::1]:7979 "
	for _, c := range []struct{ ip, listed, answered, refused string }{
		{"127.0.0.1", "", loopback, "evil.example evil.example:7979 localhost.evil.example 127.0.0.1.evil.example notlocalhost 10.0.0.1 0.0.0.0"},
		{"::1", "Dash.internal:443 fd00::1", loopback + "dash.internal DASH.internal.:7979 [fd00::1]:80", "a.dash.internal evil.example"},
		{"127.0.0.1", "*", "any.example", ""},
		{"0.0.0.0", "", "any.example 10.0.0.1:7979", ""},
		{"0.0.0.0", "dash.internal", loopback + "dash.internal 10.0.0.1:7979", "evil.example"},
	} {
		flags := adminFlags{hosts: strings.Fields(c.listed)}
		h, err := flags.handler(boundTo{ip: c.ip}, slog.Default(), eng, nil)
		require.NoError(t, err)
		get := func(host, path string) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://"+host+path, nil))
			return w
		}
		for host := range strings.FieldsSeq(c.answered) {
			assert.Equal(t, http.StatusOK, get(host, "/metrics").Code, "%s on %s", host, c.ip)
		}
		for host := range strings.FieldsSeq(c.refused) {
			for line := range strings.Lines(adminPaths) {
				w := get(host, strings.Fields(line)[0])
				assert.Equal(t, http.StatusForbidden, w.Code, "%s on %s", host, c.ip)
				assert.Contains(t, w.Body.String(), "--admin-host")
			}
		}
	}
	for _, bad := range []string{"https://dash.internal", "*.internal", " "} {
		_, err := newHostRule(boundTo{}.Addr(), []string{bad})
		assert.ErrorContains(t, err, "--admin-host", bad)
	}
}

func TestATokenFileIsReadAsPeopleSaveIt(t *testing.T) {
	for _, content := range []string{testToken, testToken + "\n", "\ufeff " + testToken + "\r\n\r\n"} {
		token, err := readToken(writeToken(t, content))
		require.NoError(t, err)
		assert.Equal(t, testToken, token)
	}
	for path, why := range map[string]string{
		writeToken(t, " \n"):                         "is empty",
		writeToken(t, "s3cret\ns3cret"):              "one line",
		writeToken(t, "\xff\xfes\x003\x00"):          "saved as UTF-8",
		writeToken(t, strings.Repeat("s3cret", 999)): "over the limit",
		testToken: "no such file",
	} {
		_, err := readToken(path)
		require.ErrorContains(t, err, why)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestSnapshotsHaveTheMainFieldsEvenAtZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(nil)
		defer eng.Close()
		h := adminRoutes(eng, dashboard.Controls{})
		read := func() (snapshots []map[string]any) {
			w := httptest.NewRecorder()
			h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/snapshots", nil))
			require.NoError(t, json.Unmarshal(w.Body.Bytes(), &snapshots))
			return snapshots
		}
		assert.Equal(t, []map[string]any{}, read())

		c := eng.MustDefine(`<a "b">`, seawall.Config{})
		idle := read()[0]
		assert.Subset(t, idle, map[string]any{"name": `<a "b">`, "state": "closed", "calls": 0.0, "error_percent": 0.0, "max_in_flight": 0.0})
		assert.Subset(t, idle["rolling"], map[string]any{"success": 0.0, "timeout": 0.0})
		assert.Subset(t, idle["latency"], map[string]any{"p99": 0.0})

		for _, err := range []error{nil, nil, nil, errors.New("down")} {
			_ = c.Run(t.Context(), func(context.Context) error { time.Sleep(250 * time.Millisecond); return err })
		}
		busy := read()[0]
		assert.Subset(t, busy, map[string]any{"calls": 4.0, "errors": 1.0, "error_percent": 25.0, "in_flight": 0.0, "max_in_flight": 1.0})
		assert.Subset(t, busy["total"], map[string]any{"success": 3.0, "failure": 1.0})
		assert.Subset(t, busy["latency"], map[string]any{"p50": 0.25})
	})
}
