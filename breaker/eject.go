package breaker

// Eject opens the circuit of a replica that is failing while others are not, unless it is open or disabled.
// It then recovers as after any trip.
func (b *Breaker) Eject() {
	b.group.bus.Flush() // so that the transition has the causes of the latest errors
	b.mu.Lock()
	defer b.mu.Unlock()
	b.trip(Reason{Cause: Outlier})
}
