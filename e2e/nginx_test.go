package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
)

// behindNginx serves upstream under /ops/seawall/, and returns it with that URL. It compresses
// everything, and has buffers that a quiet feed would take hours to fill, so a feed that it held back would
// never come.
func behindNginx(t *testing.T, upstream string) (*process, string) {
	address, dir := freeAddress(t), t.TempDir()
	nginx := start(t, "nginx", "-p", dir, "-e", "stderr", "-c", writeFile(t, "nginx.conf", fmt.Sprintf(`
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  gzip on; gzip_types *; gzip_proxied any;
  proxy_buffer_size 1m; proxy_buffers 4 1m;
  server {
    listen %s;
    location /ops/seawall/ { proxy_pass %s/; }
  }
}`, address, upstream)))
	url := "http://" + address + "/ops/seawall/"
	require.EventuallyWithT(t, func(t *assert.CollectT) { fetch(t, url) }, patience, poll)
	return nginx, url
}

func TestNginxHoldsNeitherFeedBack(t *testing.T) {
	t.Parallel()
	eng, mux := newEngine(t), http.NewServeMux()
	mux.Handle("/", dashboard.Handler(eng))
	mux.Handle("/hystrix.stream", dashboard.HystrixStream(eng))
	upstream := httptest.NewServer(mux)
	t.Cleanup(upstream.Close)
	_, url := behindNginx(t, upstream.URL)

	for _, feed := range []string{"seawall.stream", "hystrix.stream"} {
		response, err := (&http.Client{Timeout: patience}).Get(url + feed)
		require.NoError(t, err)
		defer response.Body.Close()
		lines := bufio.NewScanner(response.Body)
		await := func(text string) {
			for lines.Scan() {
				if strings.Contains(lines.Text(), text) {
					return
				}
			}
			t.Fatalf("%s never had %s: %v", feed, text, lines.Err())
		}
		await("ping")
		eng.MustDefine("after-"+feed, seawall.Config{})
		await(`"name":"after-` + feed)
	}
}

func TestThePageWorksThroughNginxAndOutlastsItsErrors(t *testing.T) {
	address := freeAddress(t)
	demo := startSeawall(t, "demo", "--listen", address)
	nginx, url := behindNginx(t, demo.url("admin"))
	p := openPage(t, strings.TrimSuffix(url, "/"))
	p.awaitText(tileOf("payments"), "p99")

	demo.stop()
	nginx.await(`connect\(\) failed.*page.json`) // so the browser has had a 502
	p.awaitText("#connection", "Reconnecting")
	startSeawall(t, "demo", "--listen", address)
	p.awaitText("#connection", "Live")
}
