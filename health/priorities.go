package health

import (
	"github.com/seawall-go/seawall/internal/enum"
	"github.com/seawall-go/seawall/stream"
)

// Priorities holds a count for each priority, at its [stream.Priority.Index].
type Priorities [stream.NumPriorities]uint64

var priorityKeys = enum.KeysOf(stream.NumPriorities, func(i int) string { return (stream.PriorityLow + stream.Priority(i)).String() })

// MarshalJSON gives an object with each count that is not zero under its priority's name.
func (p Priorities) MarshalJSON() ([]byte, error) { return priorityKeys.Marshal(p[:], 1), nil }

// UnmarshalJSON reads such an object.
func (p *Priorities) UnmarshalJSON(data []byte) error { return priorityKeys.Unmarshal(p[:], data) }
