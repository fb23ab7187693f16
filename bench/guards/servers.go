package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

// A server answers each request as it is written. A round trip on a socket varies by more than a guard costs.
type server struct {
	answer func(request []byte, reply *bytes.Buffer)
	mu     sync.Mutex
	reply  bytes.Buffer
}

func dialer(answer func([]byte, *bytes.Buffer)) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) { return &server{answer: answer}, nil }
}

func (s *server) Write(request []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer(request, &s.reply)
	return len(request), nil
}

func (s *server) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reply.Len() == 0 {
		return 0, nil // pgx reads ahead if a write seems slow
	}
	return s.reply.Read(p)
}

func (*server) Close() error                     { return nil }
func (*server) LocalAddr() net.Addr              { return new(net.TCPAddr) }
func (*server) RemoteAddr() net.Addr             { return new(net.TCPAddr) }
func (*server) SetDeadline(time.Time) error      { return nil }
func (*server) SetReadDeadline(time.Time) error  { return nil }
func (*server) SetWriteDeadline(time.Time) error { return nil }

// answerRedis knows no HELLO, and has the value 1 for every key.
func answerRedis(request []byte, reply *bytes.Buffer) {
	if bytes.Contains(request, []byte("hello")) {
		reply.WriteString("-ERR unknown command\r\n")
	} else {
		reply.WriteString("$1\r\n1\r\n")
	}
}

// postgresAnswers finds the number 1 for every query.
func postgresAnswers() func([]byte, *bytes.Buffer) {
	encode := func(messages ...pgproto3.BackendMessage) (wire []byte) {
		for _, message := range messages {
			wire = measure.Must(message.Encode(wire))
		}
		return wire
	}
	ready := &pgproto3.ReadyForQuery{TxStatus: 'I'}
	columns := &pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte("n"), DataTypeOID: pgtype.Int4OID, Format: pgtype.BinaryFormatCode}}}
	welcome, parameters := encode(new(pgproto3.AuthenticationOk), ready), encode(new(pgproto3.ParameterDescription))
	replies := [256][]byte{
		'P': encode(new(pgproto3.ParseComplete)),
		'D': encode(columns),
		'B': encode(new(pgproto3.BindComplete)),
		'E': encode(&pgproto3.DataRow{Values: [][]byte{{0, 0, 0, 1}}}, &pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")}),
		'S': encode(ready),
		'Q': encode(new(pgproto3.EmptyQueryResponse), ready), // a ping
	}
	return func(request []byte, reply *bytes.Buffer) {
		if request[0] == 0 { // only the first message has no type
			reply.Write(welcome)
			return
		}
		for ; len(request) > 0; request = request[1+binary.BigEndian.Uint32(request[1:]):] {
			if request[0] == 'D' && request[5] == 'S' {
				reply.Write(parameters)
			}
			reply.Write(replies[request[0]])
		}
	}
}
