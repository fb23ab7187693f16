// Package outages measures how good a guard's decisions are: it should send no call that will fail,
// and refuse none that would work. The real libraries run on the virtual time of testing/synctest, so
// the benchmark is a test:
//
//	go test ./outages -v -timeout 30m             # everything, in about 20 minutes
//	go test ./outages -v -run 'Smooth/^200$/^10$' # the family of 200 calls a second, on 10 instances
//
// docs/policies.md describes the workloads and the score.
package outages
