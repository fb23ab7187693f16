package e2e

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	interop "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

type connKey struct{}

// startHTTP2Upstream plays the upstream's part over HTTP/2, and says GOAWAY after some of its answers.
func (s *soak) startHTTP2Upstream(t *testing.T) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serveHTTP2))
	server.Config.Protocols = s.http2.Protocols
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (s *soak) serveHTTP2(w http.ResponseWriter, req *http.Request) {
	p := s.arrive(path.Base(req.URL.Path))
	upload, err := io.ReadAll(req.Body)
	if err != nil {
		return // if the plan did not call for that, the client will see
	}
	s.checkRequest(p, req, upload)
	h := w.Header()
	if p.hints {
		h.Set("Link", "</a>")
		w.WriteHeader(http.StatusEarlyHints)
		h.Del("Link")
	}
	h["Exchange"], h["Content-Type"] = []string{p.tag()}, nil
	if p.typed && p.answer != nil {
		h.Set("Content-Type", "application/x-soak")
	}
	if p.framing == "length" && p.answer != nil {
		h.Set("Content-Length", strconv.Itoa(len(p.answer)))
	}
	if p.endsConnection && p.fault == noFault {
		h.Set("Connection", "close") // which net/http sends as GOAWAY
	}
	w.WriteHeader(p.status)
	_, _ = w.Write(p.answer[:len(p.answer)/2])
	if p.inParts {
		w.(http.Flusher).Flush()
	}
	if p.endsConnection && p.fault == connectionDies {
		req.Context().Value(connKey{}).(net.Conn).Close()
	}
	_, _ = w.Write(p.answer[len(p.answer)/2:])
	if p.framing == "chunks" && p.trailers {
		h.Set(http.TrailerPrefix+"Sum", p.tag())
	}
}

// startGRPCUpstream is a gRPC server that says GOAWAY several times a second.
func (s *soak) startGRPCUpstream(t *testing.T) string {
	_, address := startEchoService(t, grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 200 * time.Millisecond}),
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			s.arrive(metadata.ValueFromIncomingContext(ctx, "exchange")[0])
			return next(ctx, req)
		}))
	return address
}

func (c *soakClient) exchangeGRPC(p *soakPlan) {
	want := map[int]codes.Code{http.StatusNotFound: codes.NotFound, http.StatusInternalServerError: codes.Internal}[p.status]
	req, trailer := askFor(want), metadata.MD{}
	req.Payload = &interop.Payload{Body: p.upload}
	answer, err := c.grpc.UnaryCall(metadata.AppendToOutgoingContext(context.Background(), "exchange", p.tag()), req, grpc.Trailer(&trailer))
	if status.Code(err) != want || len(trailer.Get("tail")) != 1 || err == nil && !bytes.Equal(answer.GetPayload().GetBody(), p.upload) {
		c.fail(p, "the gRPC answer was not the planned one", err)
	}
}
