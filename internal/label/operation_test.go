package label_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/internal/label"
)

func TestAPathShowsOnlyShortPlainWords(t *testing.T) {
	for path, want := range map[string]string{
		"":                                  "/",
		"/":                                 "/",
		"/pay/8812/confirm":                 "/pay/:id/confirm",
		"/v2/line-items/":                   "/v2/line-items",
		"/api/getUser/search.json":          "/api/getUser/search.json",
		"/users/ann@example.com":            "/users/:id",
		"/users/ann.lee/tax-return.pdf":     "/users/:id/:id",
		"/reset/kQzXwPbnRtLm":               "/reset/:id",
		"/reset/" + strings.Repeat("a", 25): "/reset/:id",
		"/wiki/Zürich/<b>":                  "/wiki/:id/:id",
		strings.Repeat("/a", 1000):          "/a/a/a/a/a/a/a",
	} {
		assert.Equal(t, "POST "+want, label.HTTP("POST", path).String(), path)
	}
}

func TestOperationsAreWrittenOnOneShortLine(t *testing.T) {
	assert.Equal(t, "/shop.v1.Orders/Get", label.Operation{"/shop.v1.Orders", "/Get"}.String())
	assert.Equal(t, "orders search", label.Operation{"orders", "search"}.String())
	assert.Equal(t, "a b [0m?", label.Operation{"a\nb\x1b[0m\xff"}.String())
	assert.Equal(t, "x"+strings.Repeat("é", 59)+"…", label.Clean("x"+strings.Repeat("é", 500)))
}

func TestACredentialIsShownAsAShortHash(t *testing.T) {
	assert.Equal(t, "#ba7816bf", label.Hash("abc"))
}
