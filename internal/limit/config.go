package limit

// Bounds on the files beside a Spring file.
const (
	// ProfileFiles is how many profiles have their own files read and watched.
	ProfileFiles = 100
	// ProfileNameBytes is the longest name of a profile that can have a file.
	ProfileNameBytes = 128
)

// IdleEntries is how many entries that match no command are checked for misspelled names.
const IdleEntries = 1_000
