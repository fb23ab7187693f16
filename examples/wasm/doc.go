// Command wasm guards a browser's fetch calls. From the root of the repository:
//
//	go run ./examples/wasm
//
// That runs server.go, which compiles main_js.go to WebAssembly and serves it with an API to call.
package main
