package proxy_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
)

func TestOneFailingFolderQueryOrSessionDoesNotOpenTheCircuit(t *testing.T) {
	for _, bad := range [][2]string{{"/bad/WORD", "good"}, {"/api?op=bad", "good"}, {"/api", "bad"}} {
		r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) {
			if strings.Contains(req.RequestURI+req.Header.Get("Cookie"), "bad") {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		for i := range 50 {
			if i%10 == 0 {
				require.Equal(t, 200, r.status("GET /api", "", "Cookie: session=good"), bad)
			}
			r.status("GET "+strings.Replace(bad[0], "WORD", strings.Repeat("a", i+1), 1), "", "Cookie: session="+bad[1])
		}
	}
}
