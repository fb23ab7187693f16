// Package breaker is a circuit breaker. A [Breaker] owns one command's health and state: it counts the
// outcomes that are reported to it, and decides from them whether calls may go to the dependency.
//
//	closed ──a trip rule holds──▶ open ──the sleep ends, a call comes──▶ half-open
//	   ▲                           ▲───────────a probe fails───────────────┤
//	   └───────────────────────enough probes pass──────────────────────────┘
//
// The policy decides when calls are refused, on all the evidence. Where calls name their operation or tenant,
// a tree of those labels decides which: only the parts that are failing, and they supply the probes.
//
// Package seawall adds timeouts, bulkheads and the rest around it. To use it alone, call [Breaker.Admit]
// before each call and [Breaker.Report] after it.
//
// Every type here is safe for concurrent use, and no user code runs under a lock.
package breaker
