package limit

// HeldCalls is how many calls of one command the adaptive policy may hold at once. It refuses the rest.
const HeldCalls = 10_000
