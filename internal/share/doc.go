// Package share lets the instances of a fleet divide a rate and pool their evidence, over any network that
// can broadcast. It has no leader and no store. No call waits for it: it reads counters and sets numbers on
// a goroutine of its own. Messages may be late or lost, and whatever they say expires.
//
// If every instance told every other of its demand, each would get as many messages as there are instances.
// So each picks one of 32 groups, and reports only to that. One member of each group sends its sum to
// everyone. That is the census. News of single outcomes goes straight to everyone, within a budget.
package share
