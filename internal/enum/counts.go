package enum

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
)

var errCounts = errors.New("counts must be an object of whole numbers")

// Keys are the quoted names of an enumeration's values, for writing a count of each as a JSON object.
type Keys []string

// KeysOf returns the keys for the values from 0 to n-1.
func KeysOf(n int, name func(int) string) Keys {
	keys := make(Keys, n)
	for i := range keys {
		keys[i] = strconv.Quote(name(i))
	}
	return keys
}

// Marshal writes the counts that are at least lowest.
func (k Keys) Marshal(counts []uint64, lowest uint64) []byte {
	out := append(make([]byte, 0, 128), '{')
	for i, n := range counts {
		if n < lowest {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = strconv.AppendUint(append(append(out, k[i]...), ':'), n, 10)
	}
	return append(out, '}')
}

// Unmarshal takes valid JSON, and passes over names that a later release may add. It does without a
// map, since a fleet reads some 150,000 of these a second.
func (k Keys) Unmarshal(counts []uint64, data []byte) error {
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
		if i := slices.Index(k, string(bytes.TrimSpace(name))); i >= 0 {
			counts[i] = n
		}
	}
	return nil
}
