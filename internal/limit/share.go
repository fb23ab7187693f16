package limit

// Bounds on what the instances of a fleet share.
const (
	SharedCommands    = 1000      // names in one message
	ShareMessageBytes = 512 << 10 // room for that many of the longest names
	ShareGroupMembers = 1000      // in each of the 32 groups, the lost ones included
	NewsPerSecond     = 200       // messages about one command's outcomes, from the whole fleet
)
