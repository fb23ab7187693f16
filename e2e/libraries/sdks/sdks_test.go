package sdks_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// A service is a server on loopback that gives every request one answer, and the command that guards it.
type service struct {
	*httptest.Server
	cmd      *seawall.Command
	requests atomic.Int32
}

func newService(t *testing.T, status int, contentType, body string) *service {
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(eng.Close)
	s := &service{cmd: eng.MustDefine("service", seawall.Config{Role: seawall.Client})}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.requests.Add(1)
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(status)
		w.(http.Flusher).Flush() // so that it has no length, as a stream has none
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *service) total(kind stream.Kind) int { return int(s.cmd.Snapshot().Total.Of(kind)) }

func (s *service) guarded(t *testing.T, options seawallhttp.TransportOptions) *http.Client {
	options.Command, options.Base = s.cmd, s.Client().Transport
	transport, err := seawallhttp.NewTransport(s.cmd.Engine(), &options)
	require.NoError(t, err)
	return &http.Client{Transport: transport}
}

// expectFastRefusals calls until the circuit refuses, and then checks that the SDK takes one refusal as final.
func (s *service) expectFastRefusals(t *testing.T, call func(context.Context) error) {
	for n := 0; !errors.Is(call(t.Context()), seawall.ErrOpen); n++ {
		require.Less(t, n, 50)
	}
	require.NoError(t, s.cmd.Force(seawall.ForcedOpen))
	refused, sent := s.total(stream.ShortCircuited), s.requests.Load()
	require.ErrorIs(t, call(t.Context()), seawall.ErrOpen)
	assert.Equal(t, []any{refused + 1, sent}, []any{s.total(stream.ShortCircuited), s.requests.Load()})
}

// stateAfter makes twenty calls through Run.
func (s *service) stateAfter(t *testing.T, call func(context.Context) error) breaker.State {
	for range 20 {
		require.Error(t, s.cmd.Run(t.Context(), call))
	}
	return s.cmd.State()
}

func dynamoService(t *testing.T, status int, code string) *service {
	return newService(t, status, "application/x-amz-json-1.0", `{"__type":"com.amazonaws.dynamodb.v20120810#`+code+`"}`)
}

func (s *service) getItem(client *http.Client, retryer aws.Retryer) func(context.Context) error {
	dynamo := dynamodb.New(dynamodb.Options{
		Region: "us-east-1", BaseEndpoint: &s.URL, HTTPClient: client, Retryer: retryer,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}, nil
		}),
	})
	return func(ctx context.Context) error {
		_, err := dynamo.GetItem(ctx, &dynamodb.GetItemInput{TableName: new("items"), Key: map[string]types.AttributeValue{}})
		return err
	}
}

// awsRecipe is the manual's, with no wait between the SDK's retries.
func (s *service) awsRecipe(t *testing.T) func(context.Context) error {
	client := s.guarded(t, seawallhttp.TransportOptions{Classify: seawallhttp.AWSThrottling})
	return s.getItem(client, retry.NewStandard(func(o *retry.StandardOptions) {
		o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
		o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			if seawall.IsRefusal(err) {
				return aws.FalseTernary
			}
			return aws.UnknownTernary
		})}, o.Retryables...)
	}))
}

func TestAWSThrottlingOpensTheCircuitAndRefusalsAreNotRetried(t *testing.T) {
	s := dynamoService(t, http.StatusBadRequest, "ProvisionedThroughputExceededException")
	call := s.awsRecipe(t)
	require.ErrorAs(t, call(t.Context()), new(*types.ProvisionedThroughputExceededException))
	assert.EqualValues(t, 3, s.requests.Load(), "the SDK still retries what the server said")
	s.expectFastRefusals(t, call)
}

func TestAWSBadRequestsOpenNothing(t *testing.T) {
	s := dynamoService(t, http.StatusBadRequest, "ConditionalCheckFailedException")
	for range 30 {
		require.ErrorContains(t, s.awsRecipe(t)(t.Context()), "ConditionalCheckFailedException")
	}
	assert.Equal(t, 30, s.total(stream.BadRequest))
}

func TestAWSErrorsThroughRun(t *testing.T) {
	for code, want := range map[string]breaker.State{
		"ResourceNotFoundException": breaker.Closed, "ValidationException": breaker.Closed, "ThrottlingException": breaker.Open,
	} {
		s := dynamoService(t, http.StatusBadRequest, code)
		assert.Equal(t, want, s.stateAfter(t, s.getItem(s.Client(), aws.NopRetryer{})), code)
	}
	for err, want := range map[error]breaker.State{new(types.ResourceNotFoundException): breaker.Closed, new(types.InternalServerError): breaker.Open} {
		assert.Equal(t, want, dynamoService(t, 0, "").stateAfter(t, func(context.Context) error { return err }), err)
	}
}

// streamMessage reads a model's answer to its end.
func (s *service) streamMessage(options ...option.RequestOption) func(context.Context) error {
	client := anthropic.NewClient(append([]option.RequestOption{
		option.WithoutEnvironmentDefaults(), option.WithBaseURL(s.URL), option.WithAPIKey("dummy"),
	}, options...)...)
	return func(ctx context.Context) error {
		events := client.Messages.NewStreaming(ctx, anthropic.MessageNewParams{Model: "any", MaxTokens: 1})
		defer events.Close()
		for events.Next() {
			_ = events.Current()
		}
		return events.Err()
	}
}

func (s *service) modelRecipe(t *testing.T) func(context.Context) error {
	return s.streamMessage(option.WithHTTPClient(s.guarded(t, seawallhttp.TransportOptions{})),
		option.WithMiddleware(func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
			resp, err := next(req)
			if seawall.IsRefusal(err) {
				resp = &http.Response{Header: http.Header{"X-Should-Retry": {"false"}}, Body: http.NoBody}
			}
			return resp, err
		}))
}

func TestModelOverloadOpensTheCircuitAndRefusalsAreNotRetried(t *testing.T) {
	const overloaded = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
	const start = "event: message_start\ndata: {\"type\":\"message_start\",\"message\":{}}\n\n"
	for name, s := range map[string]*service{
		"throttled":     newService(t, http.StatusTooManyRequests, "application/json", overloaded),
		"overloaded":    newService(t, 529, "application/json", overloaded),
		"in the stream": newService(t, http.StatusOK, "text/event-stream", start+"event: error\ndata: "+overloaded+"\n\n"),
	} {
		t.Run(name, func(t *testing.T) { s.expectFastRefusals(t, s.modelRecipe(t)) })
	}
	s := newService(t, http.StatusOK, "text/event-stream", start+"event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n")
	require.NoError(t, s.modelRecipe(t)(t.Context()))
	assert.Equal(t, 1, s.total(stream.Success))
}

func TestModelErrorsThroughRun(t *testing.T) {
	for status, want := range map[int]breaker.State{400: breaker.Closed, 404: breaker.Closed, 429: breaker.Open, 529: breaker.Open} {
		s := newService(t, status, "application/json", `{"type":"error"}`)
		assert.Equal(t, want, s.stateAfter(t, s.streamMessage(option.WithMaxRetries(0))), status)
	}
}
