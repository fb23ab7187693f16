package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// requestTimeout is how long the CLI waits for an admin address, or for NATS.
const requestTimeout = 30 * time.Second

// An adminClient makes requests of an admin address. Its errors name only the host, since the rest of
// the URL may hold a secret.
type adminClient struct {
	base  *url.URL
	token string
}

// newAdminClient takes a port, HOST:PORT, or the URL that the dashboard is mounted on.
func newAdminClient(address string) (*adminClient, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		if port := strings.TrimPrefix(address, ":"); port != "" && strings.Trim(port, "0123456789") == "" {
			address = "127.0.0.1:" + port
		}
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" || strings.Contains(base.Path+base.RawQuery+base.Fragment, "@") {
		return nil, errors.New("the admin address must be PORT, HOST:PORT or the dashboard's URL, such as " + defaultAdmin)
	}
	base.Path, base.RawPath = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/snapshots"), "/"), ""
	return &adminClient{base: base}, nil
}

// An adminError is an answer that is no success.
type adminError struct {
	host       string
	status     int
	Text       string `json:"error"`
	Suggestion string `json:"suggestion"`
}

func (e *adminError) Error() string {
	return e.host + ": " + printable(cmp.Or(e.Text, "it answered "+http.StatusText(e.status)+": is that the admin address?"))
}

// do sends a request for a path, which is already escaped, and decodes any answer into result.
func (c *adminClient) do(ctx context.Context, method, path string, query url.Values, body string, result any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	u := *c.base
	u.RawPath, u.RawQuery = u.EscapedPath()+path, query.Encode()
	u.Path, _ = url.PathUnescape(u.RawPath) // it has just been escaped
	req, err := http.NewRequestWithContext(ctx, method, u.String(), strings.NewReader(body))
	if err != nil {
		return fmt.Errorf("%s: %w", u.Host, errors.Unwrap(err))
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	// A redirect could turn a PUT into a GET that succeeds, or take the token elsewhere.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", u.Host, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusNoContent:
		return nil
	case http.StatusOK:
		if err := json.NewDecoder(resp.Body).Decode(result); err != nil {
			return fmt.Errorf("%s did not answer as an admin address does: %w", u.Host, err)
		}
		return nil
	default:
		failure := &adminError{host: u.Host, status: resp.StatusCode}
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 16<<10)) // what came will do
		if ours, ok := strings.CutPrefix(string(text), "seawall: "); ok {
			failure.Text = strings.TrimSpace(ours)
		}
		_ = json.Unmarshal(text, failure) // only the controls answer in JSON
		return failure
	}
}

// printable keeps text from elsewhere from moving the terminal's cursor or breaking a table.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if !unicode.IsGraphic(c) {
			return ' '
		}
		return c
	}, text)
}
