package main

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

// The clients and the upstream share one core, and the proxies take turns on another.
const loadCore, proxyCore = "0", "1"

// A contender is a proxy. In its command and config, LISTEN and UPSTREAM stand for addresses, and CONFIG for
// the config's path. SECOND is the address for HTTP/2, if the proxy needs one.
type contender struct {
	name    string
	command []string
	file    string // the name of the config
	config  string
}

func seawall(name, binary string) contender {
	return contender{name: name, file: "unused", command: []string{binary, "proxy", "--listen", "LISTEN", "--admin", "0", "--upstream", "http://UPSTREAM"}}
}

// peers have no log and no breaker, and keep as many upstream connections alive as Seawall does.
func peers() []contender {
	traefik := []string{
		"traefik", "--entrypoints.web.address=LISTEN", "--providers.file.filename=CONFIG", "--providers.file.watch=false",
		"--serverstransport.maxidleconnsperhost=1000", "--global.checknewversion=false", "--global.sendanonymoususage=false",
	}
	const routes = `
http:
  routers:
    all: {rule: 'PathPrefix("/")', service: upstream}
    grpc: {rule: 'PathPrefix("/bench.")', service: grpc}
  services:
    upstream: {loadBalancer: {servers: [{url: 'http://UPSTREAM'}]}}
    grpc: {loadBalancer: {servers: [{url: 'h2c://UPSTREAM'}]}}`
	return []contender{
		{"bare net/http", []string{"env", "GOGC=800", measure.Must(os.Executable()), "-bare", "LISTEN", "UPSTREAM"}, "unused", ""},
		{"Caddy", []string{"caddy", "run", "--config", "CONFIG"}, "caddy.json", `{
  "admin": {"disabled": true, "config": {"persist": false}},
  "apps": {"http": {"servers": {"all": {"listen": ["LISTEN"], "protocols": ["h1", "h2c"], "automatic_https": {"disable": true}, "routes": [{
    "match": [{"path": ["/bench.*"]}], "terminal": true,
    "handle": [{"handler": "reverse_proxy", "upstreams": [{"dial": "UPSTREAM"}], "transport": {"protocol": "http", "versions": ["h2c"]}}]
  }, {"handle": [{
    "handler": "reverse_proxy", "upstreams": [{"dial": "UPSTREAM"}],
    "transport": {"protocol": "http", "compression": false, "keep_alive": {"max_idle_conns_per_host": 1000}}
  }]}]}}}}
}`},
		{"Traefik", traefik, "routes.yaml", routes},
		{"Traefik's experimental fastProxy", append(traefik[:len(traefik):len(traefik)], "--experimental.fastproxy=true"), "routes.yaml", routes},
		{"nginx", []string{"nginx", "-p", ".", "-e", "stderr", "-c", "CONFIG"}, "nginx.conf", `
daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 4096; }
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  keepalive_requests 1000000000;
  client_body_buffer_size 128k; proxy_buffer_size 64k; proxy_buffers 4 64k;
  upstream all { server UPSTREAM; keepalive 1000; keepalive_requests 1000000000; }
  upstream grpc { server UPSTREAM; keepalive 1000; keepalive_requests 1000000000; }
  server {
    listen LISTEN;
    listen SECOND http2;
    location /bench. { grpc_pass grpc; }
    location / {
      proxy_pass http://all;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    }
  }
}`},
	}
}

// addresses are where a proxy takes each protocol.
type addresses struct{ http1, http2 string }

func freeAddress() string {
	free := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer free.Close()
	return free.Addr().String()
}

// start returns once the proxy has passed on a request.
func (c contender) start(parent, upstream string) (at addresses, stop func()) {
	at.http1 = freeAddress()
	if at.http2 = at.http1; strings.Contains(c.config, "SECOND") {
		at.http2 = freeAddress()
	}
	dir := measure.Must(os.MkdirTemp(parent, ""))
	config := filepath.Join(dir, c.file)
	fill := strings.NewReplacer("LISTEN", at.http1, "SECOND", at.http2, "UPSTREAM", upstream, "CONFIG", config).Replace
	measure.Must(0, os.WriteFile(config, []byte(fill(c.config)), 0o600))

	cmd := exec.Command("taskset", "-c", proxyCore, measure.Must(filepath.Abs(measure.Must(exec.LookPath(c.command[0])))))
	for _, arg := range c.command[1:] {
		cmd.Args = append(cmd.Args, fill(arg))
	}
	var log strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), "HOME="+dir), &log, &log
	measure.Must(0, cmd.Start())
	stop = func() {
		_ = cmd.Process.Kill() // fails only if it has ended
		_ = cmd.Wait()
	}
	for end := time.Now().Add(30 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if resp, err := http.Get("http://" + at.http1 + "/0/0/0"); err == nil {
			if resp.Body.Close(); resp.StatusCode == http.StatusOK {
				return at, stop
			}
		}
	}
	stop()
	panic(c.name + " did not start:\n" + log.String())
}
