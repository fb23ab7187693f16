package bucket

import "math"

// Bin i of a histogram holds the values above UpperBound(i-1), up to UpperBound(i). These are the
// buckets of a Prometheus native histogram of the same schema, so exporting one loses nothing.
const (
	Schema = 5
	MinBin = -20 * binsPerOctave // also holds everything below 2⁻²⁰, which in seconds is about 0.95 µs
	maxBin = 32 * binsPerOctave  // also holds everything above 2³²

	binsPerOctave = 1 << Schema
	mantissaBits  = 52
	sliceBits     = Schema + 1 // a slice of an octave this narrow holds at most one bound
)

// UpperBound is the largest value in a bin.
func UpperBound(bin int) float64 {
	return math.Ldexp(octave.bounds[bin&(binsPerOctave-1)], bin>>Schema)
}

// octave lets BinOf find a bin with one lookup and one comparison, in place of a logarithm.
var octave = func() (o struct {
	bounds [binsPerOctave + 1]float64 // from 1 to 2
	first  [1 << sliceBits]uint8      // the first bound at or above the start of each slice
},
) {
	for i := range o.bounds {
		o.bounds[i] = math.Exp2(float64(i) / binsPerOctave)
	}
	for slice := range o.first {
		for o.bounds[o.first[slice]] < 1+float64(slice)/(1<<sliceBits) {
			o.first[slice]++
		}
	}
	return o
}()

// BinOf is the bin that holds v.
func BinOf(v float64) int {
	if !(v > 0x1p-20) {
		return MinBin
	}
	raw := math.Float64bits(v)
	fraction := raw & (1<<mantissaBits - 1)
	i := int(octave.first[fraction>>(mantissaBits-sliceBits)])
	if math.Float64frombits(fraction|math.Float64bits(1)) > octave.bounds[i] {
		i++
	}
	return min((int(raw>>mantissaBits)-1023)*binsPerOctave+i, maxBin)
}

// A cell packs a bin above its count, so that cells sort by bin and a sparse histogram stays small.
type cell uint64

const (
	countBits = 52
	maxCount  = 1<<countBits - 1
)

func cellOf(bin int, count uint64) cell { return cell(bin-MinBin)<<countBits | cell(count) }
func (c cell) bin() int                 { return int(c>>countBits) + MinBin }
func (c cell) count() uint64            { return uint64(c & maxCount) }
