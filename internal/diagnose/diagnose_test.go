package diagnose

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall/stream"
)

func dialing(ip string, errno syscall.Errno) error {
	return &net.OpError{Op: "dial", Net: "tcp", Addr: &net.TCPAddr{IP: net.ParseIP(ip), Port: 80}, Err: os.NewSyscallError("connect", errno)}
}

func viaGRPC(err error) error {
	return status.Errorf(codes.Unavailable, "connection error: desc = %q", "transport: Error while dialing: "+err.Error())
}

type (
	withStatus struct{ StatusCode int }
	embedsNil  struct{ *withStatus }
)

func (*withStatus) Error() string { return "secret" }

// A NotSingularError has the name and the style of message that ent's has.
type NotSingularError struct{ error }

func (*NotSingularError) Error() string   { return "diagnose: no single leader" }
func (e *NotSingularError) Unwrap() error { return e.error }

func TestMeanings(t *testing.T) {
	errMine := errors.New("user not found")
	_, errURL := url.Parse("http://users/%zz") //nolint:staticcheck // it is meant to fail
	for want, errs := range map[meaning][]error{
		unknown: {
			errMine, context.Canceled, &fs.PathError{Err: syscall.ENOENT}, &withStatus{200}, (*withStatus)(nil), embedsNil{},
			errors.New("cannot dial that number"),
		},
		miss: {sql.ErrNoRows, &withStatus{304}, errors.Join(errMine, sql.ErrNoRows), fmt.Errorf("%w: %w", sql.ErrNoRows, errMine)},
		badRequest: {
			&withStatus{404}, &withStatus{301}, status.Error(codes.Aborted, ""), errURL,
			fmt.Errorf("sql: Scan error on column index 0, name %q: %w", "json", io.ErrUnexpectedEOF),
		},
		local: {
			dialing("10.0.0.1", syscall.EADDRNOTAVAIL), dialing("10.0.0.1", wsaEADDRINUSE), dialing("10.0.0.1", wsaENOBUFS),
			dialing("::1", syscall.EMFILE), viaGRPC(dialing("10.0.0.1", syscall.EADDRNOTAVAIL)), viaGRPC(dialing("10.0.0.1", wsaEADDRINUSE)),
			errors.Join(sql.ErrNoRows, syscall.EMFILE),
		},
		outage: {
			&NotSingularError{io.EOF},
			errors.Join(sql.ErrNoRows, context.DeadlineExceeded), errors.Join(&withStatus{503}, sql.ErrNoRows),
			errors.Join(&withStatus{404}, status.Error(codes.Unavailable, "")), fmt.Errorf("%w: %w", sql.ErrNoRows, io.EOF),
			dialing("::1", syscall.EADDRNOTAVAIL), viaGRPC(dialing("::1", syscall.EADDRNOTAVAIL)),
			errors.New(dialing("10.0.0.1", syscall.ECONNREFUSED).Error()), &withStatus{429}, &withStatus{408},
		},
	} {
		for i, err := range errs {
			assert.Equal(t, want, new(reader).walk(err), "error %d of meaning %d", i, want)
			assert.Equal(t, want == unknown, OnlyOutages(err) == stream.BadRequest, "error %d of meaning %d", i, want)
		}
	}
}

func TestFailureJoinedToAMissGivesTheCause(t *testing.T) {
	assert.Equal(t, Facts{Cause: Timeout, Outage: true}, Read(errors.Join(sql.ErrNoRows, context.DeadlineExceeded)))
}

func BenchmarkReadPlainError(b *testing.B) {
	err := fmt.Errorf("loading the order: %w", errors.New("something went wrong"))
	b.ReportAllocs()
	for b.Loop() {
		Read(err)
	}
}

// NotFoundError is as ent generates it, in a package of any name.
type NotFoundError struct{ label string }

func (e *NotFoundError) Error() string { return "diagnose: " + e.label + " not found" }

func TestEntsNotFoundIsAMiss(t *testing.T) {
	assert.Equal(t, stream.Success, Read(&NotFoundError{"user"}).Answer)
}
