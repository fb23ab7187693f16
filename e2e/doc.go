// Package e2e tests the built seawall binary against real outside parts: Chromium, Prometheus, nginx
// and NATS. It is a module of its own, so that none of them enter users' go.mod.
//
// The programs are looked for on PATH, and a missing one fails the tests that need it.
package e2e
