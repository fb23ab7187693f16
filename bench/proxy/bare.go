package main

import (
	"maps"
	"net/http"
	"sync"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

// serveBare is the least that a proxy on net/http can do, and so the most that one can reach. It guards
// nothing, and is not correct HTTP.
func serveBare(listen, upstream string) {
	transport := &http.Transport{MaxIdleConnsPerHost: 1000, DisableCompression: true}
	multiplexed := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true}
	multiplexed.Protocols.SetUnencryptedHTTP2(true)
	buffers := sync.Pool{New: func() any { return new([readBytes]byte) }}
	server := &http.Server{Addr: listen, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme, r.URL.Host = "http", upstream
		through := transport
		if r.URL.Path == grpcPath {
			through = multiplexed
		} else if r.ContentLength == 0 {
			r.Body = nil
		}
		resp, err := through.RoundTrip(r)
		if err != nil {
			panic(err)
		}
		defer resp.Body.Close()
		w.Header()["Content-Length"] = nil // or net/http would give a quick stream one
		maps.Copy(w.Header(), resp.Header)
		buffer := buffers.Get().(*[readBytes]byte)
		defer buffers.Put(buffer)
		for n := 0; err == nil; { // the client checks what arrives
			n, err = resp.Body.Read(buffer[:])
			if _, _ = w.Write(buffer[:n]); err == nil && resp.ContentLength < 0 {
				w.(http.Flusher).Flush() // it is a stream
			}
		}
		for name, values := range resp.Trailer {
			w.Header()[http.TrailerPrefix+name] = values
		}
	})
	measure.Must(0, server.ListenAndServe())
}
