package dashboard

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
)

// Controls say who may set and lift overrides through [HandlerWithControls]. With neither Token nor
// Authorize, nobody may. With both, a request must satisfy both.
type Controls struct {
	// Token is a secret that each request must send as "Authorization: Bearer TOKEN". The page asks for it.
	Token string
	// Authorize reports whether a request may use the controls, as by checking its session cookie.
	Authorize func(*http.Request) bool
	// Store keeps a fleet's overrides, and a fleet has no controls without one. Nil means the engine itself.
	Store OverrideStore
	// Logger is told who changed what. Nil means the engine's logger or, for a fleet, [slog.Default].
	Logger *slog.Logger
}

// HandlerWithControls is [Handler] with the controls, which the page then shows. Beside the page it serves:
//
//	GET    overrides
//	PUT    overrides/NAME?for=10m&note=TEXT   sets the settings in the body, which is one command's YAML
//	DELETE overrides/NAME?setting=KEY         lifts those settings or, with no query, all
//
// It refuses such requests from a page of another origin. docs/dashboard.md describes them.
func HandlerWithControls(source feed.Source, controls Controls) http.Handler {
	api := &overridesAPI{source: source, store: controls.Store, fleet: controls.Store != nil, log: controls.Logger}
	if eng, ok := source.(*seawall.Engine); ok {
		api.log = cmp.Or(api.log, eng.Logger())
		if api.store == nil {
			api.store = engineStore{eng}
		}
	}
	api.log = cmp.Or(api.log, slog.Default())
	var shown *pageControls
	if api.store != nil && (controls.Token != "" || controls.Authorize != nil) {
		shown = &pageControls{Token: controls.Token != "", Fleet: api.fleet}
	}
	page := pageHandler(source, shown)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, isAPI := overrideName(r.URL); !isAPI {
			page.ServeHTTP(w, r)
		} else if shown == nil {
			reply(w, nil, refuse(http.StatusForbidden, "the controls are off: they need a token (--admin-token-file) and, for a fleet, NATS"))
		} else if err := controls.admit(r); err != nil {
			reply(w, nil, err)
		} else {
			api.serve(w, r, name)
		}
	})
}

// overrideName returns what follows "overrides" in a path. The prefix is not known, and a name can have slashes.
func overrideName(u *url.URL) (name string, ok bool) {
	segments := strings.Split(u.Path, "/")
	i := slices.Index(segments, "overrides")
	if i < 0 {
		return "", false
	}
	return strings.Join(segments[i+1:], "/"), true
}

func (c *Controls) admit(r *http.Request) error {
	// The standard check lets a GET pass, but the list of overrides is not for other origins either.
	asWrite := *r
	asWrite.Method = http.MethodPut
	switch {
	case http.NewCrossOriginProtection().Check(&asWrite) != nil:
		return refuse(http.StatusForbidden, "the request comes from a page of another origin")
	case c.Token != "" && !hasToken(r, c.Token):
		return refuse(http.StatusUnauthorized, `the token is missing or wrong: send it as "Authorization: Bearer TOKEN"`)
	case c.Authorize != nil && !c.Authorize(r):
		return refuse(http.StatusForbidden, "you may not use the controls")
	default:
		return nil
	}
}

// hasToken compares hashes, so that its time tells nothing of the token's length either.
func hasToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// A refusal is an error that has an HTTP status.
type refusal struct {
	status     int
	Text       string `json:"error"`
	Suggestion string `json:"suggestion,omitempty"`
}

func (r *refusal) Error() string { return r.Text }

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status: status, Text: strings.TrimPrefix(fmt.Sprintf(format, args...), "seawall: ")}
}

// reply sends err if there is one, and otherwise the result, of which there may be none. An error that is
// not a refusal comes from a fleet's store.
func reply(w http.ResponseWriter, result any, err error) {
	status := http.StatusOK
	if err != nil {
		r, ok := errors.AsType[*refusal](err)
		if !ok {
			r = refuse(http.StatusBadGateway, "%v", err)
		}
		status, result = r.status, r
	}
	if result == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="seawall"`)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result) // fails only if the client has left
}
