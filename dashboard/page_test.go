package dashboard_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
)

func pageHandler(t *testing.T) http.Handler {
	eng := seawall.New(nil)
	t.Cleanup(eng.Close)
	return dashboard.Handler(eng)
}

func TestThePageAndAllItLoadsAreFoundUnderAnyPrefix(t *testing.T) {
	h, mux := pageHandler(t), http.NewServeMux()
	mux.Handle("/plain/", h)
	mux.Handle("GET /v1.2/assets/", h)
	mux.Handle("/tenants/{id}/", h)
	mux.Handle("/stripped/", http.StripPrefix("/stripped", h))
	mux.Handle("/slash/", http.StripPrefix("/slash/", h))
	for _, slash := range []string{"", "/"} { // as other routers mount a handler
		mux.Handle("/router"+slash, h)
		mux.Handle("/router-strip"+slash, http.StripPrefix("/router-strip", h))
	}
	mux.Handle("/{$}", h)
	mux.Handle("/assets/", h)
	mux.Handle("/seawall.stream", h)
	server := httptest.NewServer(mux)
	defer server.Close()

	for _, prefix := range []string{"", "/plain", "/v1.2/assets", "/tenants/a%20b", "/stripped", "/slash", "/router", "/router-strip"} {
		for _, slash := range []string{"", "/"} {
			page, err := server.Client().Get(server.URL + prefix + slash + "?from=here")
			require.NoError(t, err)
			html, err := io.ReadAll(page.Body)
			require.NoError(t, err)
			require.Equal(t, "text/html; charset=utf-8", page.Header.Get("Content-Type"), prefix+slash)
			assert.Equal(t, "from=here", page.Request.URL.RawQuery)

			links := regexp.MustCompile(`(?:src|href)="(.+?)"`).FindAllStringSubmatch(string(html), -1)
			require.NotEmpty(t, links)
			for _, link := range links {
				url, err := page.Request.URL.Parse(link[1])
				require.NoError(t, err)
				file, err := server.Client().Get(url.String())
				require.NoError(t, err)
				assert.Equal(t, http.StatusOK, file.StatusCode, url)
				assert.Regexp(t, `^(text/(css|javascript|event-stream)|image/svg)`, file.Header.Get("Content-Type"), url)
				_, err = bufio.NewReader(file.Body).ReadString('\n')
				assert.NoError(t, err, url)
				file.Body.Close()
			}
		}
	}
}

func TestThePageIsReadOnlyAndServesNothingElse(t *testing.T) {
	h := pageHandler(t)
	for request, want := range map[[2]string]int{
		{"HEAD", "/"}: 200, {"GET", "/index.html"}: 200,
		{"POST", "/"}: 405, {"PUT", "/seawall.stream"}: 405,
		{"GET", "/favicon.ico"}: 404, {"GET", "/assets/none.js"}: 404, {"GET", "/assets/../../page.go"}: 404, {"GET", "/assets/.."}: 404,
	} {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(request[0], request[1], nil))
		assert.Equal(t, want, w.Code, request)
	}
}

func TestThePageMayRunOnlyItsOwnFiles(t *testing.T) {
	w := httptest.NewRecorder()
	pageHandler(t).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	policy := w.Header().Get("Content-Security-Policy")
	assert.Contains(t, policy, "default-src 'none'")
	assert.NotRegexp(t, `unsafe|\*|http|data:`, policy)
}

func TestARedirectStaysOnTheSameHost(t *testing.T) {
	h := pageHandler(t)
	for asked, want := range map[string]string{"//elsewhere": "./elsewhere/", "/a/https:elsewhere": "./https:elsewhere/"} {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, asked, nil))
		assert.Equal(t, want, w.Header().Get("Location"))
	}
}
