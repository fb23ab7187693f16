package proxy

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"google.golang.org/grpc/codes"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/internal/hop"
)

const pushbackHeader = "Grpc-Retry-Pushback-Ms"

func rejectGRPC(w http.ResponseWriter, status int, why string) {
	code := codes.Internal
	if status == http.StatusNotFound {
		code = codes.Unimplemented
	}
	writeGRPC(w, code, why)
}

// refuseGRPC answers with the code that the gRPC adapter gives err.
func refuseGRPC(w http.ResponseWriter, err error) {
	code, why := codes.Unavailable, "no answer from the upstream"
	switch {
	case errors.Is(err, seawall.ErrLimited):
		code, why = codes.ResourceExhausted, "rate limit reached"
	case errors.Is(err, seawall.ErrRejected):
		code, why = codes.ResourceExhausted, "too many requests in flight"
	case errors.Is(err, seawall.ErrShed):
		why = "too many requests in flight"
	case errors.Is(err, seawall.ErrOpen):
		why = "circuit open"
	case errors.Is(err, context.DeadlineExceeded):
		code, why = codes.DeadlineExceeded, "no answer in time"
	}
	if code == codes.ResourceExhausted || errors.Is(err, seawall.ErrShed) {
		w.Header().Set(hop.Shed, "1")
	}
	if errors.Is(err, seawall.ErrLimited) || errors.Is(err, seawall.ErrOpen) {
		w.Header().Set(pushbackHeader, seawallhttp.RetryAfter(err)+"000")
	}
	writeGRPC(w, code, why)
}

// writeGRPC answers with a status and no message.
func writeGRPC(w http.ResponseWriter, code codes.Code, why string) {
	w.Header().Set("Content-Type", grpcType)
	setStatus(w.Header(), "", code, why)
	w.WriteHeader(http.StatusOK)
}

// cutGRPC ends an answer that broke on its way from the upstream, or that outlasted the caller's deadline.
func cutGRPC(w http.ResponseWriter, late bool) {
	if late {
		setStatus(w.Header(), http.TrailerPrefix, codes.DeadlineExceeded, "the answer did not end in time")
	} else {
		setStatus(w.Header(), http.TrailerPrefix, codes.Unavailable, "the upstream's answer was cut short")
	}
}

func setStatus(h http.Header, prefix string, code codes.Code, why string) {
	h[prefix+"Grpc-Status"], h[prefix+"Grpc-Message"] = []string{strconv.Itoa(int(code))}, []string{"seawall: " + why}
}
