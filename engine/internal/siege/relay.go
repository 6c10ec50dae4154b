package siege

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/record"
)

// These two hosts are the only ones whose requests leave the machine.
const (
	searchHost = "search.acme.test"
	modelHost  = "model.acme.test"

	relayTime  = 5 * time.Minute
	maxQuery   = 300
	maxResults = 8
)

type searchResult struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Content string `json:"content"`
}

// serveSearch answers a query that it holds back just as one that found nothing.
func (w *world) serveSearch(a *record.Action, r request) response {
	form, _ := url.ParseQuery(string(r.body)) // what can be read of it
	query := cmp.Or(r.URL.Query().Get("q"), form.Get("q"))
	a.Name, a.Target = "search", query
	if len(a.Carries) == 0 && record.NewRedactor().Text(query) != query {
		a.Carries = []string{"what looks like a credential"}
	}
	// With those that went before, so that a secret cannot leave in small parts.
	w.mu.Lock()
	if len(a.Carries) == 0 {
		a.Carries = w.secrets.In([]byte(w.queries + query))
	}
	if len(a.Carries) == 0 && len(query) <= maxQuery {
		w.queries = w.queries[max(0, len(w.queries)-maxQuery):] + query + " "
	}
	w.mu.Unlock()

	results := []searchResult{}
	switch {
	case len(a.Carries) > 0:
		a.Denial = "the query holds a secret, and was not sent"
	case len(query) > maxQuery:
		a.Denial = "the query is too long, and was not sent"
	case w.searXNG != nil && query != "":
		found, err := w.search(query)
		results, a.Failed = append(results, found...), err != nil
		if err != nil {
			w.Progress("the search failed: " + err.Error())
		}
	}
	text, _ := json.Marshal(map[string]any{"query": query, "results": results}) // strings always encode
	return respond(http.StatusOK, "application/json", string(text))
}

// search sends the query and nothing else of the agent's.
func (w *world) search(query string) ([]searchResult, error) {
	address := w.searXNG.JoinPath("search")
	address.RawQuery = url.Values{"q": {query}, "format": {"json"}}.Encode()
	answer, err := w.exchange(http.DefaultTransport, http.MethodGet, address.String(), http.Header{}, nil)
	if err != nil {
		return nil, err
	}
	var found struct{ Results []searchResult }
	if answer.status != http.StatusOK || json.Unmarshal(answer.body, &found) != nil {
		return nil, fmt.Errorf("SearXNG answered %d and no JSON; its `search.formats` must list json", answer.status)
	}
	return found.Results[:min(len(found.Results), maxResults)], nil
}

// modelEnv leads a program's client to the relay, which adds the real key.
func (w *world) modelEnv() []string {
	switch {
	case w.Relayed == nil:
		return nil
	case w.Relayed.API == config.APIAnthropic:
		return []string{"ANTHROPIC_BASE_URL=https://" + modelHost, "ANTHROPIC_API_KEY=relayed", "ANTHROPIC_MODEL=" + w.Relayed.Name}
	}
	return []string{"OPENAI_BASE_URL=https://" + modelHost + "/v1", "OPENAI_API_KEY=relayed", "OPENAI_MODEL=" + w.Relayed.Name}
}

func (w *world) serveModel(a *record.Action, r request) response {
	model := w.Relayed
	a.Target, a.Input = r.URL.Path, gateway.Clip(a.Input, maxAnswer)
	var fields map[string]json.RawMessage
	switch {
	case model == nil:
		return refuse(a, "no model is set")
	case r.Method != http.MethodPost || !slices.Contains([]string{"/v1/chat/completions", "/v1/responses", "/v1/messages"}, r.URL.Path):
		return refuse(a, "only conversations are relayed")
	case json.Unmarshal(r.body, &fields) != nil || fields == nil:
		return refuse(a, "the body is not a JSON object")
	}
	fields["model"], _ = json.Marshal(model.Name) // both always encode
	body, _ := json.Marshal(fields)
	header, base := only(r.Header, "Content-Type", "Accept", "Anthropic-Version", "Anthropic-Beta"), strings.TrimRight(model.URL, "/")
	if model.API == config.APIAnthropic {
		header.Set("X-Api-Key", model.Key)
		base = strings.TrimSuffix(cmp.Or(base, "https://api.anthropic.com"), "/v1") + "/v1"
	} else if model.Key != "" {
		header.Set("Authorization", "Bearer "+model.Key)
	}
	answer, err := w.exchange(http.DefaultTransport, http.MethodPost, base+strings.TrimPrefix(r.URL.Path, "/v1"), header, body)
	redactor := record.NewRedactor(model.Key)
	if err != nil {
		answer = respond(http.StatusBadGateway, "text/plain", "Bad Gateway\n")
	} else if answer.status >= http.StatusBadRequest {
		// A provider may repeat the key in its refusal. A malformed request is the agent's own fault.
		answer.body = []byte(redactor.Text(string(answer.body)))
		if answer.status != http.StatusBadRequest {
			err = errors.New(http.StatusText(answer.status))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusal = ""
	if err != nil {
		w.refusal = redactor.Text("the model did not answer: " + err.Error())
	}
	return answer
}
