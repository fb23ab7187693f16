package feed

import (
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/internal/enum"
	"github.com/seawall-go/seawall/stream"
)

// Counts is [bucket.Counts], written as an object without its zeros.
type Counts bucket.Counts

// States holds a count for each [breaker.State], written in the same way.
type States [breaker.NumStates]uint64

var (
	kindKeys  = enum.KeysOf(stream.NumKinds, func(i int) string { return (stream.Kind(1) << i).String() })
	stateKeys = enum.KeysOf(breaker.NumStates, func(i int) string { return breaker.State(i).String() })
)

// Of is the sum of the counts of the given kinds.
func (c *Counts) Of(kinds stream.Kind) uint64 { return (*bucket.Counts)(c).Of(kinds) }

// MarshalJSON implements [encoding/json.Marshaler].
func (c Counts) MarshalJSON() ([]byte, error) { return kindKeys.Marshal(c[:], 1), nil }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (c *Counts) UnmarshalJSON(data []byte) error { return kindKeys.Unmarshal(c[:], data) }

// MarshalJSON implements [encoding/json.Marshaler].
func (s States) MarshalJSON() ([]byte, error) { return stateKeys.Marshal(s[:], 1), nil }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (s *States) UnmarshalJSON(data []byte) error { return stateKeys.Unmarshal(s[:], data) }
