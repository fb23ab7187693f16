package seawallhttp

import (
	"bufio"
	"cmp"
	"net"
	"net/http"
	"reflect"
)

// Gin returns m as a middleware for a gin router or group:
//
//	router.Use(seawallhttp.Gin[*gin.Context](m))
func Gin[C interface {
	FullPath() string
	Next()
	Abort()
}](m *Middleware) func(C) {
	contextType := reflect.TypeFor[C]().Elem()
	requestField, _ := contextType.FieldByName("Request")
	writerField, _ := contextType.FieldByName("Writer")
	return func(c C) {
		fields := reflect.ValueOf(c).Elem()
		request := fields.FieldByIndex(requestField.Index).Addr().Interface().(**http.Request)
		writer := fields.FieldByIndex(writerField.Index)
		outer, r := writer.Interface().(ginWriter), *request

		key := m.named(r)
		if key == "" {
			key = cmp.Or(routeKey(r.Method, c.FullPath()), anyRoute)
		}
		admitted := false
		m.serve(m.commands.Get(key), http.HandlerFunc(func(w http.ResponseWriter, inner *http.Request) {
			admitted, *request = true, inner
			writer.Set(reflect.ValueOf(&watchedGinWriter{outer, w.(*responseWriter)}))
			defer writer.Set(reflect.ValueOf(outer))
			c.Next()
		}), outer, r)
		if !admitted {
			c.Abort()
		}
	}
}

// ginWriter has the methods of gin.ResponseWriter. Its WriteHeader only notes the status.
type ginWriter interface {
	http.ResponseWriter
	http.Hijacker
	http.Flusher
	CloseNotify() <-chan bool
	Pusher() http.Pusher
	WriteString(string) (int, error)
	WriteHeaderNow()
	Written() bool
	Status() int
	Size() int
}

// A watchedGinWriter ends its call when the handler starts to answer.
type watchedGinWriter struct {
	ginWriter
	response *responseWriter
}

func (w *watchedGinWriter) WriteHeaderNow() {
	w.response.answer(w.Status())
	w.ginWriter.WriteHeaderNow()
}

func (w *watchedGinWriter) Write(p []byte) (int, error) {
	w.response.answer(w.Status())
	return w.ginWriter.Write(p)
}

func (w *watchedGinWriter) WriteString(s string) (int, error) {
	w.response.answer(w.Status())
	return w.ginWriter.WriteString(s)
}

func (w *watchedGinWriter) Flush() {
	w.response.answer(w.Status())
	w.ginWriter.Flush()
}

func (w *watchedGinWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) { return w.response.Hijack() }

// Unwrap is for [http.ResponseController].
func (w *watchedGinWriter) Unwrap() http.ResponseWriter { return w.ginWriter }
