package breaker

// Eject opens the circuit of a replica that is failing while others are not, unless it is open or disabled.
// It then recovers as after any trip.
func (b *Breaker) Eject() {
	b.group.bus.Flush() // so that the transition has the causes of the latest errors
	b.mu.Lock()
	defer b.mu.Unlock()
	b.trip(Reason{Cause: Outlier})
}

// Admits reports whether a call with no labels would be admitted now, if only as a probe. It reserves nothing.
func (b *Breaker) Admits() bool {
	g := b.gate.Load()
	return g.ticket != nil || g.refusal == nil && b.untilAdmitted() <= 0
}
