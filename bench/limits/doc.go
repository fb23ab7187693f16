// Package limits tries each limit in docs/limits.md at its stated size, under a memory cap. On Linux:
//
//	go test -v ./limits
//
// With -short it skips the trials that take more than a few seconds.
package limits
