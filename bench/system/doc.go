// Package system puts a whole shop through incidents, under each guard in turn, and counts the users' requests
// that are lost. Its test is the benchmark, and runs on virtual time:
//
//	go test ./system -v -timeout 20m
//
// docs/overload.md has the results.
package system
