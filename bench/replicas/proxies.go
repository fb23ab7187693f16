package main

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

// A proxy is a load balancer whose command may keep files in dir. A timeout of 0 means the default.
type proxy struct {
	name    string
	command func(dir, listen string, replicas []string, timeout time.Duration) *exec.Cmd
}

func seawallProxy(binary string) proxy {
	return proxy{"Seawall", func(_, listen string, replicas []string, timeout time.Duration) *exec.Cmd {
		args := []string{"proxy", "--listen", listen, "--admin", "127.0.0.1:0"}
		if timeout != 0 {
			args = append(args, "--timeout", timeout.String())
		}
		for _, address := range replicas {
			args = append(args, "--upstream", "http://"+address)
		}
		return exec.Command(binary, args...)
	}}
}

// haproxy checks a replica that is up only every 5 s, since a check that passes clears its count of errors.
func haproxy() proxy {
	return proxy{"HAProxy", func(dir, listen string, replicas []string, timeout time.Duration) *exec.Cmd {
		return exec.Command(daemon("haproxy"), "-db", "-f", writeConfig(dir, fmt.Sprintf(`
global
  maxconn 1000
listen service
  bind %s
  mode http
  timeout connect 200ms
  timeout server %s
  timeout client 2m
  balance leastconn
  option redispatch 1
  option httpchk GET /health
  default-server check inter 5s fastinter 1s downinter 1s rise 10 observe layer7 error-limit 3 on-error mark-down
%s`, listen, peerTimeout(timeout), lines("  server %[1]s %[1]s\n", replicas))))
	}}
}

func nginx() proxy {
	return proxy{"nginx", func(dir, listen string, replicas []string, timeout time.Duration) *exec.Cmd {
		return exec.Command(daemon("nginx"), "-p", dir, "-e", "stderr", "-c", writeConfig(dir, fmt.Sprintf(`
daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 1000; }
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  upstream service {
    least_conn;
%s    keepalive 256;
  }
  server {
    listen %s;
    location / {
      proxy_pass http://service;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_connect_timeout 200ms;
      proxy_read_timeout %s;
      proxy_next_upstream error timeout http_500 http_429;
    }
  }
}`, lines("    server %s;\n", replicas), listen, peerTimeout(timeout))))
	}}
}

// peerTimeout writes a timeout. HAProxy has no default, and gets nginx's.
func peerTimeout(timeout time.Duration) string {
	return fmt.Sprint(cmp.Or(timeout, time.Minute).Milliseconds(), "ms")
}

// daemon finds a program that Debian keeps off an ordinary user's PATH.
func daemon(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	return "/usr/sbin/" + name
}

func lines(format string, values []string) string {
	var text strings.Builder
	for _, v := range values {
		fmt.Fprintf(&text, format, v)
	}
	return text.String()
}

func writeConfig(dir, text string) string {
	path := filepath.Join(dir, "config")
	measure.Must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// start runs the proxy, and returns its URL once it answers.
func (p proxy) start(parent string, replicas []string, timeout time.Duration) (url string, stop func()) {
	free := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	free.Close()
	cmd := p.command(measure.Must(os.MkdirTemp(parent, "")), free.Addr().String(), replicas, timeout)
	var output strings.Builder
	cmd.Stderr = &output
	measure.Must(0, cmd.Start())
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}

	url = "http://" + free.Addr().String()
	for range 1000 {
		if resp, err := http.Get(url + "/health"); err == nil {
			resp.Body.Close()
			return url, stop
		}
		time.Sleep(10 * time.Millisecond)
	}
	stop()
	panic(p.name + " did not start: " + output.String())
}
