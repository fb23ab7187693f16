package proxy

import (
	"bufio"
	"cmp"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// A loggedWriter notes what the access log says of an answer.
type loggedWriter struct {
	http.ResponseWriter
	request *http.Request
	began   time.Time
	status  int
	bytes   int
}

func newLoggedWriter(w http.ResponseWriter, r *http.Request) *loggedWriter {
	return &loggedWriter{ResponseWriter: w, request: r, began: time.Now()}
}

func (w *loggedWriter) WriteHeader(code int) {
	w.status = code
	w.ResponseWriter.WriteHeader(code)
}

func (w *loggedWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	w.bytes += n
	return n, err
}

func (w *loggedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if w.status < http.StatusOK {
		w.status = http.StatusSwitchingProtocols
	}
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

// Unwrap is for [http.ResponseController].
func (w *loggedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// log must be deferred. It leaves out the query, which may hold a token.
func (w *loggedWriter) log(log *slog.Logger, route *route) {
	r, h := w.request, w.Header()
	attrs := append(make([]slog.Attr, 0, 11),
		slog.String("client", addressOf(r)), slog.String("method", r.Method), slog.String("host", r.Host),
		slog.String("path", r.URL.EscapedPath()), slog.String("proto", r.Proto), slog.Int("status", w.status),
		slog.Int("bytes", w.bytes), slog.Float64("duration_ms", float64(time.Since(w.began).Microseconds())/1000))
	if route != nil {
		attrs = append(attrs, slog.String("route", route.Name))
	}
	if status := cmp.Or(h.Get("Grpc-Status"), h.Get(http.TrailerPrefix+"Grpc-Status")); status != "" {
		attrs = append(attrs, slog.String("grpc_status", status))
	}
	cut := recover()
	if cut != nil {
		attrs = append(attrs, slog.Bool("cut", true))
	}
	log.LogAttrs(r.Context(), slog.LevelInfo, "request", attrs...)
	if cut != nil {
		panic(cut)
	}
}
