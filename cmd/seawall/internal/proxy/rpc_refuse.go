package proxy

import (
	"errors"
	"net/http"
	"strconv"

	"google.golang.org/grpc/codes"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/internal/grpccode"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/inbound"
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
	code, known := grpccode.Of(err)
	if !known || code == codes.Canceled { // a client that sees this did not cancel, and can try elsewhere
		code = codes.Unavailable
	}
	if inbound.IsShed(err) {
		w.Header().Set(hop.Shed, "1")
	}
	if errors.Is(err, seawall.ErrLimited) || errors.Is(err, seawall.ErrOpen) {
		w.Header().Set(pushbackHeader, seawallhttp.RetryAfter(err)+"000")
	}
	_, why := inbound.Explain(err)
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
