package limit

// Bounds on the controls.
const (
	NoteBytes     = 500
	OverrideBytes = 16 << 10 // the body of a request that sets one
	TokenBytes    = 4 << 10
)
