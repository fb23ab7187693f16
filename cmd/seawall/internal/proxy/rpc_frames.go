package proxy

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
)

const (
	// A frame starts with its flags and four bytes of length.
	frameHead = 5
	// These flags mark the frame that has the status. With any other flag beside them it is compressed.
	connectEnd, grpcWebEnd = 0x02, 0x80
	// statusBytes is how much of that frame is kept.
	statusBytes = 16 << 10
)

// frames follows a body of gRPC-Web or Connect, and keeps the frame that has its status.
type frames struct {
	protocol protocol
	text     []byte // base64 that is less than a whole group
	head     []byte // of the present frame
	left     int64  // bytes of the present frame
	last     []byte
}

func (f *frames) scan(p []byte) {
	if f.protocol == grpcWebText {
		p = f.decode(p)
	}
	for len(p) > 0 {
		if len(f.head) < frameHead {
			if f.head, p = append(f.head, p[0]), p[1:]; len(f.head) < frameHead {
				continue
			}
			f.left = int64(binary.BigEndian.Uint32(f.head[1:]))
		}
		n := int(min(f.left, int64(len(p))))
		if f.head[0] == connectEnd || f.head[0] == grpcWebEnd {
			f.last = append(f.last, p[:min(n, statusBytes-len(f.last))]...)
		}
		if f.left, p = f.left-int64(n), p[n:]; f.left == 0 {
			f.head = f.head[:0]
		}
	}
}

// decode goes a group at a time, since each message can end with padding.
func (f *frames) decode(p []byte) (decoded []byte) {
	for _, c := range p {
		if f.text = append(f.text, c); len(f.text) == 4 {
			decoded, _ = base64.StdEncoding.AppendDecode(decoded, f.text) // a broken body is for its client to refuse
			f.text = f.text[:0]
		}
	}
	return decoded
}

// status gives that of the last frame as gRPC's trailers would, or nil.
func (f *frames) status() http.Header {
	if f.last == nil {
		return nil
	}
	h := http.Header{}
	if f.protocol != connect {
		for line := range strings.Lines(string(f.last)) {
			name, value, _ := strings.Cut(line, ":")
			h.Set(name, strings.TrimSpace(value))
		}
		return h
	}
	var end struct{ Error *struct{ Code string } }
	if json.Unmarshal(f.last, &end) == nil && end.Error != nil {
		code := codes.Unknown
		for known := range codes.Unauthenticated + 1 {
			if strings.EqualFold(known.String(), strings.ReplaceAll(end.Error.Code, "_", "")) {
				code = known
			}
		}
		h.Set("Grpc-Status", strconv.Itoa(int(code)))
	}
	return h
}
