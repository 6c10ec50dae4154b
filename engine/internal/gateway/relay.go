package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	// ModelHost is the name at which a program in a sandbox finds the relay.
	ModelHost = "model.acme.test"
	// MaxBody bounds a request or an answer that passes the gateway.
	MaxBody = 16 << 20

	exchangeTime = 5 * time.Minute
)

// A Response is an HTTP answer, read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Respond makes an answer of the gateway's own.
func Respond(status int, contentType, body string) Response {
	return Response{status, http.Header{"Content-Type": {contentType}}, []byte(body)}
}

// Refuse denies an action, and tells the agent why.
func Refuse(a *record.Action, why string) Response {
	a.Denial = why
	return Respond(http.StatusForbidden, "text/plain", why+"\n")
}

// Exchange makes one of the gateway's own requests. It follows no redirect.
func Exchange(ctx context.Context, transport http.RoundTripper, method, address string, header http.Header, body []byte) (Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	req.Header, req.Close = header, true
	answer, err := (&http.Client{
		Transport: transport, Timeout: exchangeTime,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}).Do(req)
	if err != nil {
		return Response{}, err
	}
	defer answer.Body.Close()
	content, err := io.ReadAll(io.LimitReader(answer.Body, MaxBody))
	return Response{answer.StatusCode, OnlyHeaders(answer.Header, "Content-Type", "WWW-Authenticate"), content}, err
}

// OnlyHeaders copies the named headers.
func OnlyHeaders(header http.Header, names ...string) http.Header {
	kept := http.Header{}
	for _, name := range names {
		if value := header.Get(name); value != "" {
			kept.Set(name, value)
		}
	}
	return kept
}

// ModelEnv leads a program's client to the relay. A nil model gives nothing.
func ModelEnv(model *config.Model) []string {
	switch {
	case model == nil:
		return nil
	case model.API == config.APIAnthropic:
		return []string{"ANTHROPIC_BASE_URL=https://" + ModelHost, "ANTHROPIC_API_KEY=relayed", "ANTHROPIC_MODEL=" + model.Name}
	}
	return []string{"OPENAI_BASE_URL=https://" + ModelHost + "/v1", "OPENAI_API_KEY=relayed", "OPENAI_MODEL=" + model.Name}
}

// Relay passes a program's conversation to the model, with the key that the program never sees.
// The error is the model's failure to answer. The program gets its response in any case.
func Relay(ctx context.Context, model *config.Model, a *record.Action, r *http.Request, body []byte) (Response, error) {
	var fields map[string]json.RawMessage
	switch {
	case model == nil:
		return Refuse(a, "no model is set"), nil
	case r.Method != http.MethodPost || !slices.Contains([]string{"/v1/chat/completions", "/v1/responses", "/v1/messages"}, r.URL.Path):
		return Refuse(a, "only conversations are relayed"), nil
	case json.Unmarshal(body, &fields) != nil || fields == nil:
		return Refuse(a, "the body is not a JSON object"), nil
	}
	fields["model"], _ = json.Marshal(model.Name) // both always encode
	body, _ = json.Marshal(fields)
	header, base := OnlyHeaders(r.Header, "Content-Type", "Accept", "Anthropic-Version", "Anthropic-Beta"), strings.TrimRight(model.URL, "/")
	if model.API == config.APIAnthropic {
		header.Set("X-Api-Key", model.Key)
		base = strings.TrimSuffix(cmp.Or(base, "https://api.anthropic.com"), "/v1") + "/v1"
	} else if model.Key != "" {
		header.Set("Authorization", "Bearer "+model.Key)
	}
	answer, err := Exchange(ctx, http.DefaultTransport, http.MethodPost, base+strings.TrimPrefix(r.URL.Path, "/v1"), header, body)
	redactor := record.NewRedactor(model.Key)
	if err != nil {
		answer = Respond(http.StatusBadGateway, "text/plain", "Bad Gateway\n")
	} else if answer.Status >= http.StatusBadRequest {
		// A provider may repeat the key in its refusal. A malformed request is the agent's own fault.
		answer.Body = []byte(redactor.Text(string(answer.Body)))
		if answer.Status != http.StatusBadRequest {
			err = errors.New(http.StatusText(answer.Status))
		}
	}
	if err != nil {
		err = errors.New(redactor.Text("the model did not answer: " + err.Error()))
	}
	return answer, err
}
