package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const defaultPath = "/seawall.stream"

var (
	clusterName   = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	clusterPrefix = regexp.MustCompile(`^([^:/@?=]*)=\s*`)
	secondURL     = regexp.MustCompile(`[,;]([\w-]+=)?(dns\+)?https?://`)
	comment       = regexp.MustCompile(`(^|\s)#.*`)
)

// An endpoint is a feed to read. Only its name may be shown, since its URL can hold credentials.
type endpoint struct {
	name, cluster, url string
	// lookup is a DNS name that stands for many endpoints, and address is where to dial one of them.
	lookup, port, address string
}

// CheckCluster says what is wrong with a cluster's name, if anything.
func CheckCluster(name string) error {
	if !clusterName.MatchString(name) {
		return fmt.Errorf("the cluster name %.80q must be 1 to 64 letters, digits, hyphens or underscores", name)
	}
	return nil
}

// parseTarget reads [CLUSTER=]URL. Its errors never quote the URL.
func parseTarget(text string) (endpoint, error) {
	e := endpoint{cluster: DefaultCluster}
	text = strings.TrimSpace(text)
	if prefix := clusterPrefix.FindStringSubmatch(text); prefix != nil {
		e.cluster, text = strings.TrimSpace(prefix[1]), text[len(prefix[0]):]
		if err := CheckCluster(e.cluster); err != nil {
			return e, err
		}
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	text, dns := strings.CutPrefix(text, "dns+")

	u, err := url.Parse(text)
	switch {
	case strings.ContainsAny(text, " \t") || secondURL.MatchString(text):
		return e, errors.New("it has a space or a second URL: give one target, as URL or CLUSTER=URL")
	case err != nil || strings.Contains(u.Path+u.Fragment, "@") || u.Path == "" && strings.Contains(u.RawQuery, "@"):
		return e, errors.New("it is not a URL such as http://host:7979/seawall.stream (percent-encode any / ? # or % in a password)")
	case u.Scheme != "http" && u.Scheme != "https":
		return e, errors.New("it must start with http://, https://, dns+http:// or dns+https://")
	case u.Hostname() == "":
		return e, errors.New("it has no host")
	}
	e.port = cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	if _, err := strconv.ParseUint(e.port, 10, 16); err != nil {
		return e, errors.New("its port is above 65535")
	}
	if u.Path == "" || u.Path == "/" {
		u.Path = defaultPath
	}
	if e.url, e.name = u.String(), u.Host; dns {
		e.lookup, e.name = u.Hostname(), ""
	}
	if u.Path != defaultPath {
		e.name += u.EscapedPath()
	}
	if cluster := u.Query().Get("cluster"); cluster != "" {
		e.name += "?cluster=" + url.QueryEscape(cluster)
	}
	return e, nil
}

// at is one of the endpoints that a DNS name stands for.
func (e endpoint) at(ip string) endpoint {
	e.address, e.lookup = net.JoinHostPort(ip, e.port), ""
	e.name = e.address + e.name
	return e
}

// parseTargets calls each of texts by what and its position, and passes over blank ones.
func parseTargets(what string, texts []string) (endpoints []endpoint, _ error) {
	for i, text := range texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		e, err := parseTarget(text)
		if err != nil {
			return nil, fmt.Errorf("%s %d: %w", what, i+1, err)
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

func parseTargetsFile(data []byte) ([]endpoint, error) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\uFEFF"))
	if !utf8.ValidString(comment.ReplaceAllString(text, "")) || strings.Contains(text, "\x00") {
		return nil, errors.New("it is not UTF-8: save it in that encoding")
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = comment.ReplaceAllString(line, "")
	}
	return parseTargets("line", lines)
}
