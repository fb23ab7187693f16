// Package breaker is a circuit breaker: a state machine that decides from health snapshots whether
// calls may go to a dependency.
//
//	closed ──a trip rule holds──▶ open ──the sleep ends, a call comes──▶ half-open
//	   ▲                           ▲───────────a probe fails───────────────┤
//	   └───────────────────────enough probes pass──────────────────────────┘
//
// A [Breaker] counts nothing itself. Make it the observer of a [health.Tracker], ask [Breaker.Admit]
// before each call, and record the outcome with the generation that [Breaker.Report] returns.
//
// A Breaker is safe for concurrent use, and runs no user code under its lock.
package breaker
