package limit

// Bounds on a config file.
const (
	ConfigBytes = 16 << 20
	// ConfigItems bounds the lines, commas and starts of lists in a file, which decide how long it takes
	// to parse.
	ConfigItems = 1_000_000
	// ConfigDepth bounds the nesting of YAML.
	ConfigDepth = 100
	// ConfigExpandedBytes bounds a YAML file with its aliases expanded and each key spelled in full.
	ConfigExpandedBytes = 128 << 20
	// Placeholders and PlaceholderBytes bound the expansion of one value.
	Placeholders     = 200
	PlaceholderBytes = 4 << 10
	// ConfigProblems is how many errors, and how many warnings, are listed.
	ConfigProblems = 100
)

// Bounds on the files beside a Spring file.
const (
	// ProfileFiles is how many profiles have their own files read and watched.
	ProfileFiles = 100
	// ProfileNameBytes is the longest name of a profile that can have a file.
	ProfileNameBytes = 128
)

// IdleEntries is how many entries that match no command are checked for misspelled names.
const IdleEntries = 1_000
