package seawall_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

func TestCausesSayWhatHappenedAndNothingPrivate(t *testing.T) {
	get := func(err error) error { return &url.Error{Op: "Get", URL: "https://host/?key=secret", Err: err} }
	for want, err := range map[string]error{
		"connection refused":         get(&net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}),
		"no such host":               get(&net.DNSError{Err: "no such host", Name: "secret.example", IsNotFound: true}),
		"connection closed early":    fmt.Errorf("user secret: %w", seawall.Permanent(get(io.EOF))),
		"timed out":                  get(os.ErrDeadlineExceeded),
		"x509.UnknownAuthorityError": get(x509.UnknownAuthorityError{}),
		"url.Error":                  get(errors.New("secret")),
		"SQLSTATE 53300":             errors.Join(errors.New("secret"), sqlError("53300")),
		"gRPC Unavailable":           status.Error(codes.Unavailable, "secret"),
		"error":                      fmt.Errorf("user %s", "secret"),
	} {
		withCommand(t, seawall.Config{}, func(r rig) {
			var event stream.Event
			subscribe(r, r.Events(), func(e stream.Event) {
				if e.Kind.Has(stream.Failure) {
					event = e
				}
			})
			first := time.Now()
			for range 20 {
				time.Sleep(ms)
				r.repeat(1, returning(err))
			}
			r.repeat(100, succeed)
			causes := []health.Cause{{Text: want, Count: 20, First: first.Add(ms), Last: time.Now()}}
			assert.Equal(r.T, causes, r.Snapshot().Causes)
			assert.Equal(r.T, causes, r.Status().Breaker.Trip.Causes)
			synctest.Wait()
			assert.Equal(r.T, []any{err, want}, []any{event.Err, event.Cause})
		})
	}
}

func TestUsersOwnDescriptionIsBoundedText(t *testing.T) {
	describe := func(err error) string {
		if errors.Is(err, io.ErrClosedPipe) {
			panic("bad description")
		}
		return map[error]string{errDown: "a\nb\xff" + strings.Repeat("é", 1000)}[err]
	}
	withCommand(t, seawall.Config{Describe: describe}, func(r rig) {
		r.repeat(3, fail)
		r.repeat(2, returning(io.EOF))
		r.repeat(1, returning(io.ErrClosedPipe))
		causes := r.Snapshot().Causes
		assert.Equal(r.T, []string{"a b" + strings.Repeat("é", 56) + "…", "connection closed early", "error"}, []string{causes[0].Text, causes[1].Text, causes[2].Text})
	})
}

func TestHookSeesEachAttemptUnderTheCallersContext(t *testing.T) {
	inEitherIsolation(t, seawall.Config{Attempts: 2}, func(r rig) {
		var seen []string
		r.eng.Hook(func(context.Context, stream.Event) { panic("which hides nothing from the next") })
		remove := r.eng.Hook(func(ctx context.Context, e stream.Event) {
			seen = append(seen, fmt.Sprint(ctx.Value(r.T), " ", e.Command, " ", e.Attempt, " ", e.Kind, " ", e.Cause))
		})
		ctx := context.WithValue(r.Context(), r.T, "span")
		_, _ = seawall.Do(ctx, r.Command, inTurn(await, succeed))
		require.NoError(r.T, r.Force(seawall.ForcedOpen))
		_, _ = seawall.Do(ctx, r.Command, inTurn(), seawall.FallbackValue(1))
		remove()
		r.repeat(1, succeed)
		assert.Equal(r.T, []string{
			"span c 1 timeout timed out", "span c 2 success+retry ", "span c 1 short_circuited circuit open", "span c 0 fallback_success ",
		}, seen)
	})
}
