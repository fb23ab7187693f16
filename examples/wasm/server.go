//go:build !js

package main

import (
	"bytes"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

//go:embed index.html
var page []byte

func main() {
	address := flag.String("listen", "127.0.0.1:8081", "`address` to serve on")
	flag.Parse()
	program, loader, err := build()
	if err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.Handle("GET /{$}", file("index.html", page))
	mux.Handle("GET /main.wasm", file("main.wasm", program))
	mux.Handle("GET /wasm_exec.js", file("wasm_exec.js", loader))
	mux.HandleFunc("GET /api/works", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	mux.HandleFunc("GET /api/fails", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprint(w, "broken")
	})
	mux.HandleFunc("GET /api/hangs", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("open http://%s\n", listener.Addr())
	log.Fatal((&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}).Serve(listener))
}

// build returns this package as WebAssembly, and the loader that comes with Go.
func build() (program, loader []byte, err error) {
	dir, err := os.MkdirTemp("", "seawall-wasm")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "main.wasm")
	compile := exec.Command("go", "build", "-o", path, "github.com/seawall-go/seawall/examples/wasm")
	compile.Env, compile.Stderr = append(os.Environ(), "GOOS=js", "GOARCH=wasm"), os.Stderr
	if err := compile.Run(); err != nil {
		return nil, nil, err
	}
	if program, err = os.ReadFile(path); err != nil {
		return nil, nil, err
	}
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, nil, err
	}
	loader, err = os.ReadFile(filepath.Join(string(bytes.TrimSpace(root)), "lib", "wasm", "wasm_exec.js"))
	return program, loader, err
}

func file(name string, content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}
}
