package e2e

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
)

func TestLiftEndsOneOverrideAndARestartIsToldOf(t *testing.T) {
	var handler atomic.Value
	restart := func() *seawall.Engine {
		eng := seawall.New(nil)
		t.Cleanup(eng.Close)
		handler.Store(dashboard.HandlerWithControls(eng, dashboard.Controls{Authorize: func(*http.Request) bool { return true }}))
		return eng
	}
	eng, proceed := restart(), make(chan struct{})
	for _, name := range []string{"a", "b"} {
		require.NoError(t, eng.MustDefine(name, seawall.Config{}).Force(seawall.ForcedOpen))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			select {
			case <-proceed:
			case <-t.Context().Done():
			}
		}
		handler.Load().(http.Handler).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p := openPage(t, server.URL)

	p.clickOn(`[data-lift="a"]`)
	p.awaitText(`[data-lift="a"]`, "Lifting")
	close(proceed)
	p.await(`!document.querySelector('[data-lift="a"]') && document.activeElement.id === "list-overrides"`)
	// The second click of a double one finds the next override in the place of the first.
	assert.Equal(t, "Lift", evaluate[string](p, `{
		const next = document.querySelector('[data-lift="b"]');
		next.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 2 }));
		next.textContent
	}`))
	assert.Len(t, eng.Overrides(), 1)

	restart()
	p.await(`document.body.innerText.includes("The process restarted, which ended its overrides. b: forced open")`)
}
