package bucket

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
)

const headerBytes = 3 * 8

var errMalformed = errors.New("bucket: malformed histogram")

// AppendBinary appends the sum, minimum and maximum as little-endian float64s, and then two unsigned
// varints for each bin that holds values: its distance from the previous one (for the first, from
// MinBin-1), and its count.
func (h Histogram) AppendBinary(out []byte) ([]byte, error) {
	if h.count == 0 {
		return out, nil
	}
	for _, v := range [...]float64{h.sum, h.min, h.max} {
		out = binary.LittleEndian.AppendUint64(out, math.Float64bits(v))
	}
	previous := MinBin - 1
	for bin, count := range h.Bins() {
		out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(bin-previous)), count)
		previous = bin
	}
	return out, nil
}

// UnmarshalBinary reads what AppendBinary wrote, and refuses anything that no recorder could hold.
func (h *Histogram) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		*h = Histogram{}
		return nil
	}
	if len(data) <= headerBytes {
		return errMalformed
	}
	var read Histogram
	for _, v := range [...]*float64{&read.sum, &read.min, &read.max} {
		*v, data = math.Float64frombits(binary.LittleEndian.Uint64(data)), data[8:]
		if !(*v >= 0 && *v <= 0x1p100) {
			return errMalformed
		}
	}
	read.cells = make([]cell, 0, min(len(data)/2, MaxBin-MinBin+1))
	for bin := MinBin - 1; len(data) > 0; {
		step, n := binary.Uvarint(data)
		count, m := binary.Uvarint(data[max(n, 0):])
		if n <= 0 || m <= 0 || step == 0 || step > uint64(MaxBin-bin) || count == 0 || count > maxCount-read.count {
			return errMalformed
		}
		bin, data = bin+int(step), data[n+m:]
		read.cells = append(read.cells, cellOf(bin, count))
		read.count += count
	}
	if read.min > read.max {
		return errMalformed
	}
	*h = read
	return nil
}

// MarshalText is the binary form in base64.
func (h Histogram) MarshalText() ([]byte, error) {
	data, err := h.AppendBinary(make([]byte, 0, headerBytes+3*len(h.cells)))
	return base64.StdEncoding.AppendEncode(nil, data), err
}

// UnmarshalText reads what MarshalText wrote.
func (h *Histogram) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return errMalformed
	}
	return h.UnmarshalBinary(data)
}
