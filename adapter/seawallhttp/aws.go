package seawallhttp

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/stream"
)

// awsErrorBytes is how much of a body is searched for the error's code, which comes near its start.
const awsErrorBytes = 512

// awsErrorCode finds the code in JSON or XML.
var awsErrorCode = regexp.MustCompile(`(?:"__type"\s*:\s*"|<Code>)([\w.#]+)`)

// AWSThrottling is a [TransportOptions].Classify for AWS, which reports most throttling with status 400. It
// finds the error's code in a header or at the start of the body, and leaves the body whole.
func AWSThrottling(resp *http.Response) stream.Kind {
	if resp.StatusCode != http.StatusBadRequest {
		return 0
	}
	code, _, _ := strings.Cut(resp.Header.Get("X-Amzn-Errortype"), ":")
	if code == "" {
		start, _ := io.ReadAll(io.LimitReader(resp.Body, awsErrorBytes)) // the next read meets the same error
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(start), resp.Body), resp.Body}
		if match := awsErrorCode.FindSubmatch(start); match != nil {
			code = string(match[1])
		}
	}
	if diagnose.IsAWSOutage(code[strings.LastIndexByte(code, '#')+1:]) {
		return stream.Failure
	}
	return 0
}
