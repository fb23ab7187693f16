package bucket

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
)

const headerBytes = 3 * 8

var errMalformed = errors.New("bucket: malformed histogram")

// MarshalText gives, in base64, the sum, minimum and maximum as little-endian float64s, and then two
// unsigned varints for each bin that holds values: its distance from the previous one (for the first,
// from MinBin-1), and its count.
func (h Histogram) MarshalText() ([]byte, error) {
	if h.count == 0 {
		return nil, nil
	}
	data := make([]byte, 0, headerBytes+len(h.bins))
	for _, v := range [...]float64{h.sum, h.min, h.max} {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v))
	}
	return base64.StdEncoding.AppendEncode(nil, append(data, h.bins...)), nil
}

// pack writes cells as a histogram's bins.
func pack(cells []cell) []byte {
	var scratch [1024]byte
	bins, previous := scratch[:0], MinBin-1
	for _, c := range cells {
		bins = binary.AppendUvarint(binary.AppendUvarint(bins, uint64(c.bin()-previous)), c.count())
		previous = c.bin()
	}
	return append([]byte(nil), bins...)
}

// longBin reads a bin whose varints may take more than a byte each. Its size is 0 if they are cut short.
func longBin(bins []byte) (step, count uint64, size int) {
	step, n := binary.Uvarint(bins)
	count, m := binary.Uvarint(bins[max(n, 0):])
	if n <= 0 || m <= 0 {
		return 0, 0, 0
	}
	return step, count, n + m
}

// UnmarshalText reads what MarshalText wrote, and refuses anything that no recorder could hold.
func (h *Histogram) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return errMalformed
	}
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
	read.bins = data
	for bin := MinBin - 1; len(data) > 0; {
		if len(data) < 2 {
			return errMalformed
		}
		step, count, size := uint64(data[0]), uint64(data[1]), 2
		if step|count >= 0x80 {
			step, count, size = longBin(data)
		}
		if step == 0 || step > uint64(maxBin-bin) || count == 0 || count > maxCount-read.count {
			return errMalformed
		}
		bin, data = bin+int(step), data[size:]
		read.count += count
	}
	if read.min > read.max {
		return errMalformed
	}
	*h = read
	return nil
}
