package bucket

import (
	"strconv"

	"github.com/seawall-go/seawall/stream"
)

// Counts holds a count for each kind of event, at its [stream.Kind.Index].
type Counts [stream.NumKinds]uint64

// Add counts n of each kind in kinds.
func (c *Counts) Add(kinds stream.Kind, n uint64) {
	for kind := range kinds.Each() {
		c[kind.Index()] += n
	}
}

// Of is the sum of the counts of the given kinds.
func (c *Counts) Of(kinds stream.Kind) uint64 {
	var sum uint64
	for kind := range kinds.Each() {
		sum += c[kind.Index()]
	}
	return sum
}

// Merge adds other to c.
func (c *Counts) Merge(other *Counts) {
	for i := range c {
		c[i] += other[i]
	}
}

// Subtract takes other from c, which must include it.
func (c *Counts) Subtract(other *Counts) {
	for i := range c {
		c[i] -= other[i]
	}
}

// MarshalJSON gives an object with every count under its kind's name.
func (c Counts) MarshalJSON() ([]byte, error) {
	out := []byte{'{'}
	for kind := range stream.AllKinds.Each() {
		out = append(strconv.AppendQuote(out, kind.String()), ':')
		out = append(strconv.AppendUint(out, c[kind.Index()], 10), ',')
	}
	out[len(out)-1] = '}'
	return out, nil
}
