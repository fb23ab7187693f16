package sdks_test

import (
	"context"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// expect checks what a call that returns an error counts as through Run, with and without OnlyOutages.
func (s *service) expect(t *testing.T, want stream.Kind, call func(context.Context) error) {
	t.Helper()
	for i, classify := range []func(error) stream.Kind{nil, seawall.OnlyOutages} {
		name := t.Name() + strconv.Itoa(len(s.cmd.Engine().Commands()))
		cmd := s.cmd.Engine().MustDefine(name, seawall.Config{Role: seawall.Client, Classify: classify})
		err := cmd.Run(t.Context(), call)
		require.Error(t, err)
		assert.EqualValues(t, 1, cmd.Snapshot().Total.Of(want), "want %v with rule %d for: %v", want, i, err)
	}
}

func s3Service(t *testing.T, status int, code string) *service {
	return newService(t, status, "application/xml", "<Error><Code>"+code+"</Code></Error>")
}

func (s *service) s3Client(retryer aws.Retryer) *s3.Client {
	return s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &s.URL, UsePathStyle: true, HTTPClient: s.Client(), Retryer: retryer,
		Credentials: aws.AnonymousCredentials{},
	})
}

func getObject(client *s3.Client, key *string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: new("files"), Key: key})
		return err
	}
}

func TestS3ErrorsThroughRun(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		want   stream.Kind
	}{
		{304, "NotModified", stream.Success},
		{301, "PermanentRedirect", stream.BadRequest},
		{403, "AccessDenied", stream.BadRequest}, {404, "NoSuchKey", stream.BadRequest},
		{412, "PreconditionFailed", stream.BadRequest}, {416, "InvalidRange", stream.BadRequest},
		{400, "RequestTimeout", stream.Failure}, {500, "InternalError", stream.Failure}, {503, "SlowDown", stream.Failure},
	} {
		s := s3Service(t, c.status, c.code)
		client := s.s3Client(aws.NopRetryer{})
		s.expect(t, c.want, getObject(client, new("a")))
		if c.status != http.StatusBadRequest { // the answer to a HEAD has no body, and so no code
			s.expect(t, c.want, func(ctx context.Context) error {
				_, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: new("files"), Key: new("a")})
				return err
			})
		}
	}
}

func TestAnS3RequestThatCannotBeSentIsABadRequest(t *testing.T) {
	s := s3Service(t, http.StatusOK, "")
	for _, key := range []*string{nil, new("")} {
		s.expect(t, stream.BadRequest, getObject(s.s3Client(aws.NopRetryer{}), key))
	}
	assert.Zero(t, s.requests.Load())
}

func TestAnS3CopyThatFailsAfterItsStatusIsAFailure(t *testing.T) {
	s := s3Service(t, http.StatusOK, "InternalError")
	s.expect(t, stream.Failure, func(ctx context.Context) error {
		_, err := s.s3Client(aws.NopRetryer{}).CopyObject(ctx, &s3.CopyObjectInput{Bucket: new("files"), Key: new("a"), CopySource: new("files/b")})
		return err
	})
}

func TestAnAWSOutageCountsHoweverTheRetriesEnd(t *testing.T) {
	for _, tokens := range []uint{0, 500} {
		s := s3Service(t, http.StatusInternalServerError, "InternalError")
		call := getObject(s.s3Client(retry.NewStandard(func(o *retry.StandardOptions) {
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			o.RateLimiter = ratelimit.NewTokenRateLimit(tokens)
		})), new("a"))
		s.expect(t, stream.Failure, call)
		s.Close()
		s.expect(t, stream.Failure, call)
	}
}

// streamCompletion reads the answer of OpenAI's SDK to its end.
func (s *service) streamCompletion() func(context.Context) error {
	completions := openai.NewChatCompletionService(
		openaioption.WithBaseURL(s.URL), openaioption.WithAPIKey("dummy"), openaioption.WithMaxRetries(0))
	return func(ctx context.Context) error {
		chunks := completions.NewStreaming(ctx, openai.ChatCompletionNewParams{Model: "any"})
		defer chunks.Close()
		for chunks.Next() {
			_ = chunks.Current()
		}
		return chunks.Err()
	}
}

func TestOpenAIErrorsThroughRun(t *testing.T) {
	for status, want := range map[int]stream.Kind{400: stream.BadRequest, 404: stream.BadRequest, 429: stream.Failure, 503: stream.Failure} {
		s := newService(t, status, "application/json", `{"error":{"message":"no"}}`)
		s.expect(t, want, s.streamCompletion())
		s = newService(t, status, "text/html", "<html>as from a gateway</html>")
		s.expect(t, want, s.streamCompletion())
	}
}

func TestAModelsErrorWithinItsStreamIsAFailure(t *testing.T) {
	s := newService(t, http.StatusOK, "text/event-stream", `data: {"error":{"type":"server_error"}}`+"\n\n")
	s.expect(t, stream.Failure, s.streamCompletion())
	s = newService(t, http.StatusOK, "text/event-stream", "event: error\n"+`data: {"type":"error","error":{"type":"overloaded_error"}}`+"\n\n")
	s.expect(t, stream.Failure, s.streamMessage(option.WithMaxRetries(0)))
}
