// Package overload offers a server more than its capacity, under each guard in turn, and prints whose requests
// were served. Its tests are the benchmark:
//
//	go test ./overload -v
//
// docs/overload.md has the results.
package overload
