package main

import (
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

// serveBare is the least that a proxy on net/http can do, and so the most that one can reach. It guards
// nothing, and is not correct HTTP.
func serveBare(listen, upstream string) {
	transport := &http.Transport{MaxIdleConnsPerHost: 1000, DisableCompression: true}
	buffers := sync.Pool{New: func() any { return new([readBytes]byte) }}
	measure.Must(0, http.ListenAndServe(listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme, r.URL.Host = "http", upstream
		resp, err := transport.RoundTrip(r)
		if err != nil {
			panic(err)
		}
		defer resp.Body.Close()
		maps.Copy(w.Header(), resp.Header)
		buffer := buffers.Get().(*[readBytes]byte)
		defer buffers.Put(buffer)
		_, _ = io.CopyBuffer(struct{ io.Writer }{w}, resp.Body, buffer[:]) // the client checks what arrives
	})))
}
