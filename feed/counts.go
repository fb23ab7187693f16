package feed

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/stream"
)

// Counts is [bucket.Counts], written as an object without its zeros.
type Counts bucket.Counts

// States holds a count for each [breaker.State], written in the same way.
type States [breaker.NumStates]uint64

var (
	kindNames  = namesOf(stream.NumKinds, func(i int) string { return (stream.Kind(1) << i).String() })
	stateNames = namesOf(breaker.NumStates, func(i int) string { return breaker.State(i).String() })

	errCounts = errors.New("counts must be an object of whole numbers")
)

// Of is the sum of the counts of the given kinds.
func (c *Counts) Of(kinds stream.Kind) uint64 { return (*bucket.Counts)(c).Of(kinds) }

// MarshalJSON implements [encoding/json.Marshaler].
func (c Counts) MarshalJSON() ([]byte, error) { return marshalCounts(c[:], kindNames), nil }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (c *Counts) UnmarshalJSON(data []byte) error { return unmarshalCounts(c[:], kindNames, data) }

// MarshalJSON implements [encoding/json.Marshaler].
func (s States) MarshalJSON() ([]byte, error) { return marshalCounts(s[:], stateNames), nil }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (s *States) UnmarshalJSON(data []byte) error { return unmarshalCounts(s[:], stateNames, data) }

// namesOf gives each name in quotes, as a key is written.
func namesOf(n int, name func(int) string) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Quote(name(i))
	}
	return names
}

func marshalCounts(counts []uint64, names []string) []byte {
	out := append(make([]byte, 0, 128), '{')
	for i, n := range counts {
		if n == 0 {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = strconv.AppendUint(append(append(out, names[i]...), ':'), n, 10)
	}
	return append(out, '}')
}

// unmarshalCounts takes valid JSON, and passes over names that a later release may add. It does without
// a map, since a fleet reads some 150,000 of these a second.
func unmarshalCounts(counts []uint64, names []string, data []byte) error {
	data, ok := bytes.CutPrefix(data, []byte("{"))
	if !ok {
		return errCounts
	}
	clear(counts)
	for data = bytes.TrimSpace(bytes.TrimSuffix(data, []byte("}"))); len(data) > 0; {
		var member []byte
		member, data, _ = bytes.Cut(data, []byte(","))
		name, digits, _ := bytes.Cut(member, []byte(":"))
		// 53 bits are what JavaScript holds exactly, and leave room to add up a fleet.
		n, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), 10, 53)
		if err != nil {
			return errCounts
		}
		if i := slices.Index(names, string(bytes.TrimSpace(name))); i >= 0 {
			counts[i] = n
		}
	}
	return nil
}
