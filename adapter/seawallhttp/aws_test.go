package seawallhttp_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/stream"
)

func TestAWSThrottlingIsFoundInEachProtocol(t *testing.T) {
	for _, c := range []struct {
		header, body string
		want         stream.Kind
	}{
		{"ThrottlingException:http://internal.example/", "{}", stream.Failure},
		{"", `{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}`, stream.Failure},
		{"", "<ErrorResponse><Error><Code>Throttling</Code>" + strings.Repeat(" ", 1000), stream.Failure},
		{"", `{"__type":"ValidationException","message":"no table named Throttling"}`, 0},
	} {
		resp := &http.Response{StatusCode: http.StatusBadRequest, Header: http.Header{"X-Amzn-Errortype": {c.header}}, Body: io.NopCloser(strings.NewReader(c.body))}
		assert.Equal(t, c.want, seawallhttp.AWSThrottling(resp), c.body)
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		assert.Equal(t, c.body, string(body))
	}
}
