package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

const (
	// streamsPerConn is how many HTTP/2 clients share a connection.
	streamsPerConn = 8
	window         = 1 << 30
	grpcPath       = "/bench.Users/Get"
)

// A peer is either end of an HTTP/2 connection, with no more of the protocol than the loads need.
type peer struct {
	*http2.Framer
	reader   *bufio.Reader
	writer   *bufio.Writer
	block    bytes.Buffer
	encoder  *hpack.Encoder
	received uint32 // bytes of data since the last window update
	nextID   uint32
}

func newPeer(conn net.Conn, reader *bufio.Reader) *peer {
	p := &peer{reader: reader, writer: bufio.NewWriter(conn), nextID: 1}
	p.Framer, p.encoder = http2.NewFramer(p.writer, reader), hpack.NewEncoder(&p.block)
	p.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	measure.Must(0, p.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 1000}))
	measure.Must(0, p.WriteWindowUpdate(0, window))
	return p
}

// headers takes names and values in turn. Like every write, it only fills a buffer.
func (p *peer) headers(id uint32, end bool, fields ...string) {
	p.block.Reset()
	for field := range slices.Chunk(fields, 2) {
		measure.Must(0, p.encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
	}
	_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: p.block.Bytes(), EndStream: end, EndHeaders: true})
}

// awaitEnd returns the next stream that the other side ends.
func (p *peer) awaitEnd() (id uint32, err error) {
	for {
		if p.reader.Buffered() == 0 {
			_ = p.writer.Flush() // if it fails, so does the read
		}
		frame, err := p.ReadFrame()
		if err != nil {
			return 0, err
		}
		switch f := frame.(type) {
		case *http2.SettingsFrame:
			if size, ok := f.Value(http2.SettingHeaderTableSize); ok {
				p.encoder.SetMaxDynamicTableSizeLimit(size)
			}
			if !f.IsAck() {
				_ = p.WriteSettingsAck()
			}
		case *http2.MetaHeadersFrame:
			for _, field := range f.Fields {
				if field.Name == ":status" && field.Value != "200" || field.Name == "grpc-status" && field.Value != "0" {
					return 0, fmt.Errorf("the proxy answered with %v", field)
				}
			}
			if f.StreamEnded() {
				return f.StreamID, nil
			}
		case *http2.DataFrame:
			if p.received += f.Length; p.received > window/2 {
				_, p.received = p.WriteWindowUpdate(0, p.received), 0
			}
			if f.StreamEnded() {
				return f.StreamID, nil
			}
		case *http2.PingFrame:
			if !f.IsAck() {
				_ = p.WritePing(true, f.Data)
			}
		case *http2.GoAwayFrame:
			return 0, errors.New("the proxy said GOAWAY")
		}
	}
}

func grpcMessage(size int) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(size)), strings.Repeat("7", size)...)
}

// http2Client keeps several streams going on conn.
func (l load) http2Client(conn net.Conn) client {
	measure.Must(io.WriteString(conn, http2.ClientPreface))
	p, upload, path := newPeer(conn, bufio.NewReaderSize(conn, readBytes)), grpcMessage(l.upload), l.path()
	begin := func() {
		if l.kind == grpc {
			p.headers(p.nextID, false, ":method", "POST", ":scheme", "http", ":path", grpcPath, ":authority", "users.test",
				"content-type", "application/grpc", "user-agent", "bench", "te", "trailers")
			_ = p.WriteData(p.nextID, true, upload)
		} else {
			p.headers(p.nextID, true, ":method", "GET", ":scheme", "http", ":path", path, ":authority", "users.test", "user-agent", "bench", "accept", "*/*")
		}
		p.nextID += 2
	}
	return func(end time.Time) (done int) {
		for range streamsPerConn {
			begin()
		}
		for open := streamsPerConn; open > 0; done++ {
			if measure.Must(p.awaitEnd()); time.Now().Before(end) {
				begin()
			} else {
				open--
			}
		}
		return done
	}
}

// serveGRPC answers every call with a message of 100 bytes.
func serveGRPC(conn net.Conn, reader *bufio.Reader) {
	measure.Must(reader.Discard(len(http2.ClientPreface)))
	for p, answer := newPeer(conn, reader), grpcMessage(100); ; {
		id, err := p.awaitEnd()
		if err != nil {
			return
		}
		p.headers(id, false, ":status", "200", "content-type", "application/grpc")
		_ = p.WriteData(id, false, answer)
		p.headers(id, true, "grpc-status", "0")
	}
}
