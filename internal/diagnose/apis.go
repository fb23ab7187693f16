package diagnose

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// httpStatus returns the status that an SDK's error carries, or 0.
//
//nolint:errorlint // walk unwraps
func httpStatus(err error) int {
	switch e := err.(type) {
	case interface{ HTTPStatusCode() int }: // AWS
		if response := field(err, "Response"); response.Kind() == reflect.Pointer && response.IsNil() {
			return 0
		}
		return e.HTTPStatusCode()
	case interface{ StatusCode() int }:
		return e.StatusCode()
	default: // as in the SDKs of Anthropic, OpenAI and Azure
		return max(number(field(err, "StatusCode")), number(field(err, "HTTPStatusCode")))
	}
}

// readHTTP reads the status that err carries. Every 3xx and 4xx is about one request, but for a timeout and throttling.
func readHTTP(err error, status int) (_ meaning, cause string) {
	switch {
	case status < 300 || status > 599:
		return unknown, ""
	case status == 304:
		return miss, NotModified
	}
	if coded, ok := errors.AsType[codedError](err); ok && IsAWSOutage(coded.ErrorCode()) {
		return outage, "AWS " + coded.ErrorCode()
	}
	return outageIf(status >= 500 || status == 408 || status == 429), "HTTP " + strconv.Itoa(status)
}

// readModel reads an error from Anthropic's or OpenAI's SDK. One with status 200 came within a stream.
func readModel(err error) (_ meaning, cause string) {
	status := httpStatus(err)
	if status == 200 {
		return outage, causeErrorEvent
	}
	return readHTTP(err, status)
}

type codedError interface {
	error
	ErrorCode() string
}

// readAWS reads a service's error, which the SDK usually wraps in one that has the status.
func readAWS(err error, code string) (_ meaning, cause string) {
	if IsAWSOutage(code) {
		return outage, "AWS " + code
	}
	if method := reflect.ValueOf(err).MethodByName("ErrorFault"); method.IsValid() && method.Type().NumIn() == 0 && method.Type().NumOut() == 1 {
		const server, client = 1, 2 // smithy.ErrorFault
		if fault := number(method.Call(nil)[0]); fault == server || fault == client {
			return outageIf(fault == server), ""
		}
	}
	return readHTTP(err, httpStatus(err))
}

// IsAWSOutage knows the throttling and the timeouts that AWS reports with status 400.
func IsAWSOutage(code string) bool {
	switch code {
	case "Throttling", "ThrottlingException", "ThrottledException", "RequestThrottled", "RequestThrottledException",
		"EC2ThrottledException", "TooManyRequestsException", "ProvisionedThroughputExceededException", "RequestLimitExceeded",
		"BandwidthLimitExceeded", "LimitExceededException", "SlowDown", "RequestTimeout", "RequestTimeoutException":
		return true
	default:
		return false
	}
}

// rpcCodes are the codes of gRPC and Connect, in the order of their numbers.
var rpcCodes = []string{
	"OK", "Canceled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound", "AlreadyExists", "PermissionDenied",
	"ResourceExhausted", "FailedPrecondition", "Aborted", "OutOfRange", "Unimplemented", "Internal", "Unavailable",
	"DataLoss", "Unauthenticated",
}

// readGRPC reads "rpc error: code = NotFound desc = …", as a status comes when there is no adapter.
func readGRPC(text string) (_ meaning, cause string) {
	code, _, _ := strings.Cut(strings.TrimPrefix(text, "rpc error: code = "), " ")
	return readRPCCode(slices.Index(rpcCodes, code), text)
}

func readRPCCode(code int, text string) (_ meaning, cause string) {
	if code <= 0 || code >= len(rpcCodes) {
		return unknown, ""
	}
	cause = "gRPC " + rpcCodes[code]
	switch rpcCodes[code] {
	case "Canceled", "Unknown":
		return unknown, cause
	case "DeadlineExceeded", "Internal", "DataLoss":
		return outage, cause
	case "ResourceExhausted":
		return outageIf(!strings.Contains(text, "larger than ")), cause // a message over the size limit is one request's fault
	case "Unavailable":
		if m, dialCause := readDialText(text); m == local && strings.Contains(text, "transport: Error while dialing") {
			return local, dialCause
		}
		return unreachable, cause
	default:
		return badRequest, cause
	}
}
