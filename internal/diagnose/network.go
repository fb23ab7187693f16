package diagnose

import (
	"errors"
	"net"
	"net/url"
	"strings"
	"syscall"
)

// Windows's socket errors, which package syscall does not name. No other system uses their numbers.
const (
	wsaEMFILE        syscall.Errno = 10024
	wsaEADDRINUSE    syscall.Errno = 10048
	wsaEADDRNOTAVAIL syscall.Errno = 10049
	wsaENOBUFS       syscall.Errno = 10055
)

// readNetwork knows the errors of connections, and timeouts.
//
//nolint:errorlint // walk unwraps
func readNetwork(err error) (_ meaning, cause string) {
	switch e := err.(type) {
	case *net.OpError:
		if errno, _ := errors.AsType[syscall.Errno](e.Err); e.Addr != nil && lacksIPv6(errno, e.Addr.String()) {
			return outage, ""
		}
		return unreachable, ""
	case *url.Error:
		if e.Op == "parse" {
			return badRequest, "malformed URL"
		}
		return unreachable, ""
	case syscall.Errno:
		return readErrno(e)
	case *net.DNSError:
		if m, cause := readDialText(e.Err); m == local {
			return m, cause
		}
		if e.IsNotFound {
			return outage, "no such host"
		}
		return outage, "DNS lookup failed"
	case interface{ Timeout() bool }:
		if e.Timeout() {
			return outage, Timeout
		}
	}
	return unknown, ""
}

func readErrno(errno syscall.Errno) (_ meaning, cause string) {
	switch errno {
	case syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.EADDRINUSE, syscall.ENOBUFS, syscall.ENOMEM,
		wsaEMFILE, wsaEADDRINUSE, wsaEADDRNOTAVAIL, wsaENOBUFS:
		return local, errno.Error()
	case syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE, syscall.ETIMEDOUT,
		syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.ENETDOWN:
		return outage, errno.Error()
	default:
		return unknown, errno.Error()
	}
}

// lacksIPv6 reports whether a dial may have failed because IPv6 is off. That gives the same error as a lack of
// ports, and is all that some clients report when the server's IPv4 address has failed too.
func lacksIPv6(errno syscall.Errno, address string) bool {
	return (errno == syscall.EADDRNOTAVAIL || errno == wsaEADDRNOTAVAIL) && strings.HasPrefix(address, "[")
}

// readDialText reads an error that kept only the text of a failed dial, such as
// "dial tcp 10.0.0.1:80: socket: too many open files".
func readDialText(text string) (_ meaning, cause string) {
	_, dial, ok := strings.Cut(text, "dial ")
	if !ok || !strings.HasPrefix(dial, "tcp") && !strings.HasPrefix(dial, "udp") && !strings.HasPrefix(dial, "unix") {
		return unknown, ""
	}
	_, address, _ := strings.Cut(dial, " ")
	for _, errno := range [...]syscall.Errno{
		syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, wsaEMFILE, wsaEADDRINUSE, wsaEADDRNOTAVAIL, wsaENOBUFS,
	} {
		if strings.HasSuffix(strings.TrimSuffix(dial, `"`), errno.Error()) {
			return localIf(!lacksIPv6(errno, address)), errno.Error()
		}
	}
	return outage, "could not connect"
}
