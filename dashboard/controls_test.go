package dashboard_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

const controlsToken = "s3cret-token"

// A console is an engine with the command "payments", and its controls mounted on a prefix.
type console struct {
	http.Handler
	eng *seawall.Engine
	pay *seawall.Command
	log *bytes.Buffer
}

func withConsole(t *testing.T, controls dashboard.Controls, test func(*testing.T, console)) {
	synctest.Test(t, func(t *testing.T) {
		log, mux := new(bytes.Buffer), http.NewServeMux()
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.NewTextHandler(log, nil))})
		defer eng.Close()
		mux.Handle("/debug/", dashboard.HandlerWithControls(eng, controls))
		test(t, console{mux, eng, eng.MustDefine("payments", seawall.Config{}), log})
	})
}

// send has the token, unless the headers replace it.
func (c console) send(method, path, body string, header ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, "http://admin/debug/"+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+controlsToken)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	c.ServeHTTP(w, r)
	return w
}

func (c console) list(t *testing.T) (overrides []feed.Override) {
	require.NoError(t, json.Unmarshal(c.send("GET", "overrides", "").Body.Bytes(), &overrides))
	return overrides
}

func TestAnOverrideSetOverHTTPShowsAndExpires(t *testing.T) {
	withConsole(t, dashboard.Controls{Token: controlsToken}, func(t *testing.T, c console) {
		assert.Contains(t, c.send("GET", "page.json", "", "Authorization", "").Body.String(), `"controls":{"token":true,"fleet":false}`)
		w := c.send("PUT", "overrides/payments?for=10m&note=bad+deploy", "mode: forced_open\r\ntimeout: 2s", "Origin", "http://admin")
		require.Equal(t, http.StatusOK, w.Code, w.Body)
		now := time.Now().UnixMilli()
		want := []feed.Override{{
			Command: "payments", Settings: map[string]string{"mode": "forced_open", "timeout": "2s"}, Note: "bad deploy", Set: now, Expires: now + 600_000,
		}}
		assert.Equal(t, want, c.list(t))
		assert.Equal(t, want, feed.Sample(c.eng).Commands[0].Overrides)
		assert.Equal(t, seawall.ForcedOpen, c.pay.Settings().Mode)
		assert.NotContains(t, c.send("GET", "snapshots", "").Body.String(), controlsToken)

		time.Sleep(10 * time.Minute)
		synctest.Wait()
		assert.Equal(t, "[]\n", c.send("GET", "overrides", "").Body.String())
		assert.Equal(t, seawall.Auto, c.pay.Settings().Mode)
		assert.Regexp(t, `(?s)override set.*bad deploy.*method=PUT.*from=192\.0\.2\.1.*override expired`, c.log.String())
		assert.NotContains(t, c.log.String(), controlsToken)
	})
}

func TestARequestChangesOnlyTheSettingsThatItNames(t *testing.T) {
	withConsole(t, dashboard.Controls{Token: controlsToken}, func(t *testing.T, c console) {
		var writers sync.WaitGroup
		for query, body := range map[string]string{"for=1+min&note=a": "mode: forced_open", "for=1d&note=b": "timeout: 2s", "note=c": "attempts: 2\nprobes: 3"} {
			writers.Go(func() { assert.Equal(t, http.StatusOK, c.send("PUT", "overrides/payments?"+query, body).Code) })
		}
		writers.Wait()
		assert.Contains(t, c.send("DELETE", "overrides/payments?setting=probes", "").Body.String(), `"settings":{"probes":"3"}`)
		now := time.Now().UnixMilli()
		assert.ElementsMatch(t, []feed.Override{
			{Command: "payments", Settings: map[string]string{"mode": "forced_open"}, Note: "a", Set: now, Expires: now + 60_000},
			{Command: "payments", Settings: map[string]string{"timeout": "2s"}, Note: "b", Set: now, Expires: now + 86_400_000},
			{Command: "payments", Settings: map[string]string{"attempts": "2"}, Note: "c", Set: now},
		}, c.list(t))

		c.send("PUT", "overrides/payments?replace=true", "mode: disabled")
		assert.Len(t, c.list(t), 1)
	})
}

func TestOnlyTheAuthorizedMayUseTheControls(t *testing.T) {
	admin := func(r *http.Request) bool { return r.Header.Get("Cookie") == "role=admin" }
	token := dashboard.Controls{Token: controlsToken}
	for _, c := range []struct {
		controls dashboard.Controls
		header   []string
		want     int
	}{
		{dashboard.Controls{}, nil, 403},
		{dashboard.Controls{}, []string{"Authorization", "Bearer "}, 403},
		{token, []string{"Authorization", ""}, 401},
		{token, []string{"Authorization", "Bearer s3cret"}, 401},
		{token, []string{"Authorization", "Basic " + controlsToken}, 401},
		{token, []string{"Authorization", "bearer  " + controlsToken}, 200},
		{token, []string{"Origin", "https://other.example"}, 403},
		{token, []string{"Origin", "http://admin:81"}, 403},
		{token, []string{"Origin", "null"}, 403},
		{token, []string{"Sec-Fetch-Site", "same-site"}, 403},
		{dashboard.Controls{Authorize: admin}, nil, 403},
		{dashboard.Controls{Authorize: admin}, []string{"Cookie", "role=admin", "Authorization", ""}, 200},
		{dashboard.Controls{Authorize: admin}, []string{"Cookie", "role=admin", "Sec-Fetch-Site", "cross-site"}, 403},
		{dashboard.Controls{Authorize: admin, Token: controlsToken}, nil, 403},
	} {
		withConsole(t, c.controls, func(t *testing.T, con console) {
			require.NoError(t, con.pay.Force(seawall.Disabled))
			for _, request := range [][2]string{{"GET", "overrides"}, {"PUT", "overrides/payments"}, {"DELETE", "overrides/payments"}} {
				w := con.send(request[0], request[1], "mode: forced_open", c.header...)
				assert.Equal(t, c.want, w.Code, "%s %v", request, c.header)
				assert.Empty(t, w.Header().Get("Access-Control-Allow-Origin"))
			}
			assert.Equal(t, c.want == http.StatusOK, con.pay.Settings().Mode != seawall.Disabled)
		})
	}
}

func TestABadRequestToTheControlsSaysWhyAndChangesNothing(t *testing.T) {
	withConsole(t, dashboard.Controls{Token: controlsToken}, func(t *testing.T, c console) {
		require.NoError(t, c.pay.Force(seawall.Disabled))
		before := c.list(t)
		const open = "mode: forced_open"
		for _, bad := range []struct {
			method, path, body string
			status             int
			why                string
		}{
			{"PUT", "/paymnets", open, 404, `"suggestion":"payments"`},
			{"DELETE", "/Payments", "", 404, `"suggestion":"payments"`},
			{"PUT", "/payments?for=10", open, 400, "with a unit"},
			{"PUT", "/payments?for=", open, 400, "with a unit"},
			{"PUT", "/payments?for=-1m", open, 400, "with a unit"},
			{"PUT", "/payments?for=1m;note=x", open, 400, "percent-encoded"},
			{"PUT", "/payments?ttl=10m", open, 400, "only for, note, replace, anyway"},
			{"PUT", "/payments?token=" + controlsToken, open, 400, "only for, note, replace, anyway"},
			{"PUT", "/payments?note=a%0Ab", open, 400, "one line"},
			{"PUT", "/payments", "inject_errors: 30", 400, "must have an expiry"},
			{"PUT", "/payments", "", 400, "DELETE lifts"},
			{"PUT", "/payments", "version: 1", 400, "DELETE lifts"},
			{"PUT", "/payments", "timeuot: 2s", 400, "did you mean"},
			{"PUT", "/payments", "bulkhead: nonesuch", 400, "nonesuch"},
			{"PUT", "/payments", open + strings.Repeat(" ", limit.OverrideBytes), 413, "over the limit"},
			{"PUT", "/a%0Ab?anyway=true", open, 400, "control character"},
			{"DELETE", "/payments?settings=mode", "", 400, "only setting"},
			{"DELETE", "/payments?setting=", "", 400, "no setting"},
			{"POST", "/payments", open, 405, "PUT overrides/NAME"},
			{"DELETE", "", "", 405, "DELETE overrides/NAME"},
		} {
			w := c.send(bad.method, "overrides"+bad.path, bad.body)
			assert.Equal(t, bad.status, w.Code, bad.path)
			assert.Contains(t, w.Body.String(), bad.why)
			assert.NotContains(t, w.Body.String(), controlsToken)
		}
		assert.Equal(t, before, c.list(t))
	})
}

func TestAnyNameCanBeOverridden(t *testing.T) {
	withConsole(t, dashboard.Controls{Token: controlsToken}, func(t *testing.T, c console) {
		for _, name := range []string{"GET /a/{id}", "db/overrides/x", "overrides", "page.json", "a?b#c%2F+", "支付", "/"} {
			cmd := c.eng.MustDefine(name, seawall.Config{})
			path := "overrides/" + url.PathEscape(name)
			require.Equal(t, http.StatusOK, c.send("PUT", path, `{"mode": "forced_open"}`).Code, name)
			assert.Equal(t, seawall.ForcedOpen, cmd.Settings().Mode, name)
			assert.Equal(t, http.StatusOK, c.send("DELETE", path, "").Code)
			assert.Equal(t, http.StatusNoContent, c.send("DELETE", path, "").Code)
		}
		require.Equal(t, http.StatusOK, c.send("PUT", "overrides/db/later?anyway=true", "timeout: off").Code)
		assert.Equal(t, "db/later", c.list(t)[0].Command)
		assert.True(t, c.list(t)[0].Unmatched)
	})
}

func TestAnInstanceCannotLiftTheFleetsOverride(t *testing.T) {
	withConsole(t, dashboard.Controls{Token: controlsToken}, func(t *testing.T, c console) {
		require.NoError(t, c.eng.SetOverride(seawall.Override{Command: "payments", Config: seawall.Config{Mode: seawall.ForcedOpen}, Fleet: true}))
		assert.Equal(t, http.StatusOK, c.send("PUT", "overrides/payments", "mode: auto").Code)
		assert.Equal(t, seawall.Auto, c.pay.Settings().Mode)
		assert.Equal(t, http.StatusOK, c.send("DELETE", "overrides/payments", "").Code)
		assert.Equal(t, http.StatusConflict, c.send("DELETE", "overrides/payments", "").Code)
		assert.Equal(t, seawall.ForcedOpen, c.pay.Settings().Mode)
	})
}

type brokenStore struct{}

func (brokenStore) Overrides(context.Context) ([]seawall.Override, error) {
	return nil, errors.New("no leader")
}

func (brokenStore) Update(context.Context, string, func(seawall.Overrides) seawall.Overrides) error {
	return errors.New("no leader")
}

func TestAStoreThatFailsIsNeverASuccess(t *testing.T) {
	withConsole(t, dashboard.Controls{Token: controlsToken, Store: brokenStore{}}, func(t *testing.T, c console) {
		for _, request := range [][2]string{{"GET", "overrides"}, {"PUT", "overrides/payments"}, {"DELETE", "overrides/payments"}} {
			w := c.send(request[0], request[1], "mode: forced_open")
			assert.Equal(t, http.StatusBadGateway, w.Code)
			assert.JSONEq(t, `{"error":"no leader"}`, w.Body.String())
		}
		assert.Contains(t, c.send("PUT", "overrides/unheard", "mode: forced_open").Body.String(), "have not changed: no leader")
		assert.Empty(t, c.log.String())
	})
}
