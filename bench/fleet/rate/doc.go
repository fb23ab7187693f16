// Package rate measures a fleet's shared rate on virtual time, with real engines and a network that delays and
// loses messages. Run it in the bench module:
//
//	go test ./fleet/rate -v          # up to 1,000 instances; -short stops at 10
//	go test ./fleet/rate -run '^$' -bench .
package rate
