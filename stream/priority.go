package stream

import "github.com/seawall-go/seawall/internal/enum"

// A Priority says how much a call matters when there is no room for all. The zero value is PriorityNormal.
type Priority int8

// The priorities, from the first to be refused to the last.
const (
	PriorityLow Priority = iota - 1
	PriorityNormal
	PriorityHigh
	PriorityCritical

	// NumPriorities is the number of priorities.
	NumPriorities = iota
)

var priorityNames = []string{"low", "normal", "high", "critical"}

// Index is the position of p, from 0 to NumPriorities-1.
func (p Priority) Index() int { return int(min(max(p, PriorityLow), PriorityCritical) - PriorityLow) }

// String gives the name used in headers, files, metrics and feeds.
func (p Priority) String() string { return priorityNames[p.Index()] }

// MarshalText returns the same text as String.
func (p Priority) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (p *Priority) UnmarshalText(text []byte) error {
	var index int
	err := enum.Parse(&index, text, priorityNames...)
	if err == nil {
		*p = PriorityLow + Priority(index)
	}
	return err
}
