package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/seawall-go/seawall/internal/limit"
)

// minTokenLength is the shortest token that gets no warning.
const minTokenLength = 16

// readToken reads the token from the file that --admin-token-file names. Its errors never quote the contents.
func readToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil { // the path is left out too, in case the token itself was given
		return "", fmt.Errorf("--admin-token-file: %w", errors.Unwrap(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit.TokenBytes+1))
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	switch {
	case err != nil:
		return "", fmt.Errorf("--admin-token-file: %w", err)
	case len(data) > limit.TokenBytes:
		return "", fmt.Errorf("--admin-token-file: %s is over the limit of %d bytes", path, limit.TokenBytes)
	case token == "":
		return "", fmt.Errorf("--admin-token-file: %s is empty", path)
	case strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }):
		return "", fmt.Errorf("--admin-token-file: %s must hold one line of ASCII text, saved as UTF-8", path)
	default:
		return token, nil
	}
}

// A hostRule says which Host headers an admin address answers. Without it, any web page could point its
// own name at 127.0.0.1 and then read the address (DNS rebinding).
type hostRule struct {
	names []string
	// public is set if the address is not loopback. Clients then come by any IP address and, unless some
	// are listed, by any name.
	public bool
}

func newHostRule(bound net.Addr, listed []string) (hostRule, error) {
	tcp, ok := bound.(*net.TCPAddr)
	rule := hostRule{public: ok && !tcp.IP.IsLoopback()}
	for _, host := range listed {
		name := hostName(strings.TrimSpace(host))
		if name == "" || strings.ContainsAny(host, "/@") || name != "*" && strings.Contains(name, "*") {
			return rule, errors.New("--admin-host: want a name such as dashboard.internal, with no scheme or path, or * alone")
		}
		rule.names = append(rule.names, name)
	}
	return rule, nil
}

func (r hostRule) allows(host string) bool {
	name := hostName(host)
	ip, err := netip.ParseAddr(name)
	switch {
	case host == "": // HTTP/1.0, and so not a browser
		return true
	case name == "localhost", strings.HasSuffix(name, ".localhost"), ip.IsLoopback():
		return true
	case r.public && (err == nil || len(r.names) == 0):
		return true
	default:
		return slices.Contains(r.names, name) || slices.Contains(r.names, "*")
	}
}

// hostName drops the port, the case and a final dot.
func hostName(host string) string {
	if _, err := netip.ParseAddr(host); err != nil {
		host = (&url.URL{Host: host}).Hostname()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}
