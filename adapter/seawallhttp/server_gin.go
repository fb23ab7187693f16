package seawallhttp

import (
	"bufio"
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
	errorsField, _ := contextType.FieldByName("Errors")
	return func(c C) {
		fields := reflect.ValueOf(c).Elem()
		request := fields.FieldByIndex(requestField.Index).Addr().Interface().(**http.Request)
		writer := fields.FieldByIndex(writerField.Index)
		outer, r := writer.Interface().(ginWriter), *request

		admitted := false
		m.serve(m.routedKey(r, c.FullPath()), http.HandlerFunc(func(w http.ResponseWriter, inner *http.Request) {
			response := w.(*responseWriter)
			admitted, *request = true, inner
			writer.Set(reflect.ValueOf(&watchedGinWriter{outer, response})) // and it stays, for the answer to an error
			c.Next()
			response.routerFailed = fields.FieldByIndex(errorsField.Index).Len() > 0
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

// A watchedGinWriter tells its call when the handler starts to answer.
type watchedGinWriter struct {
	ginWriter
	response *responseWriter
}

func (w *watchedGinWriter) WriteHeaderNow() {
	w.response.answer(w.Status())
	w.ginWriter.WriteHeaderNow()
}

func (w *watchedGinWriter) WriteHeader(code int) {
	if w.ginWriter.WriteHeader(code); w.response.returned {
		w.response.answer(w.Status()) // gin may send it without telling us
	}
}

func (w *watchedGinWriter) Write(p []byte) (int, error)       { return w.response.write(w.Status(), p) }
func (w *watchedGinWriter) WriteString(s string) (int, error) { return w.Write([]byte(s)) }

func (w *watchedGinWriter) Flush() {
	w.response.answer(w.Status())
	w.ginWriter.Flush()
}

func (w *watchedGinWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) { return w.response.Hijack() }

// Unwrap is for [http.ResponseController].
func (w *watchedGinWriter) Unwrap() http.ResponseWriter { return w.ginWriter }
