package seawall

// withRole returns a command's own layer. For a server, that hides the timeout and the circuit that the
// defaults would give it, since those are meant for calls to dependencies.
func withRole(source Source, name string, own, override Config) Config {
	if own.Role != Server {
		return own
	}
	if own.Trip != nil || override.Trip != nil || asksForCircuit(source, name, own, override) {
		return own.Over(Config{Timeout: Off})
	}
	return own.Over(Config{Timeout: Off, Mode: Disabled})
}

// asksForCircuit reports whether a layer above the defaults has a rule for the circuit. It hides the
// defaults under a value that no layer can hold, and looks for what still differs from that.
func asksForCircuit(source Source, name string, own, override Config) bool {
	const unset = -3
	c := override.Over(source.Command(name, Config{}, own.Over(Config{
		Policy: unset, MinCalls: unset, ErrorPercent: unset, Streak: unset, SlowCall: unset, WindowCalls: unset, Sleep: unset,
	})))
	return c.Policy != unset || c.MinCalls != unset || c.ErrorPercent != unset || c.Streak != unset ||
		c.SlowCall != unset || c.WindowCalls != unset || c.Sleep != unset
}
