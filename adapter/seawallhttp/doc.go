// Package seawallhttp guards HTTP clients and servers.
//
// A [Transport] sends each request through a command for its host, and a [Middleware] serves each through a
// command for its route, under [net/http.ServeMux], chi, gin or echo. Unless a setting says otherwise, a transport
// waits until the caller's deadline or else for a minute, and a middleware has no timeout and no circuit.
//
// In both, the timeout and the bulkhead slot cover the wait for the response's headers. The body, stream or
// upgraded connection that follows may last as long as it likes, and if it breaks the call is lost. The clock stops
// while a call waits for the request's body, so a slow or broken upload cannot open a circuit.
//
// Every type here is safe for concurrent use.
package seawallhttp
