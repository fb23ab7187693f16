package breaker

// Evidence is what a breaker has seen of its own calls, for the other instances of a fleet.
type Evidence struct {
	// Asked counts calls ever, the refused ones too.
	Asked int64
	// Passed, Failed and Slow count outcomes ever. Slow calls took far longer than is usual.
	Passed, Failed, Slow int64
	// Failing is set if the latest outcome was an error, and the circuit has not closed since.
	Failing bool
}

// Borrowed is what the other instances of a fleet have seen.
type Borrowed struct {
	// Passed, Failed and Slow are outcomes that one of them has just had, if any. A busy fleet sends a sample.
	Passed, Failed, Slow int64
	// Hosts counts the instances, this one included, and Failing the others whose [Evidence] says so.
	Hosts, Failing int
	// Rate is the calls a second of them all, the refused ones too.
	Rate float64
}
