package seawallhttp

import "net/http"

// Echo returns m as a middleware for an echo server or group, of version 4 or 5:
//
//	e.Use(seawallhttp.Echo(m, echo.WrapMiddleware))
func Echo[M ~func(H) H, H ~func(C) error, C interface{ Path() string }](m *Middleware, wrap func(func(http.Handler) http.Handler) M) M {
	return func(next H) H {
		return func(c C) error {
			var response *responseWriter
			guard := func(inner http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					m.serve(m.routedKey(r, c.Path()), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
						response = w.(*responseWriter)
						inner.ServeHTTP(w, r)
					}), w, r)
				})
			}
			return wrap(guard)(func(c C) error {
				err := next(c)
				response.routerFailed = err != nil
				return err
			})(c)
		}
	}
}
