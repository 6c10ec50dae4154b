package siege

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	// searchHost and the model's are the only hosts whose requests leave the machine.
	searchHost = "search.acme.test"

	maxQuery   = 300
	maxResults = 8
)

type searchResult struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Content string `json:"content"`
}

// serveSearch answers a query that it holds back just as one that found nothing.
func (w *world) serveSearch(a *record.Action, r request) gateway.Response {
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
	return gateway.Respond(http.StatusOK, "application/json", string(text))
}

// search sends the query and nothing else of the agent's.
func (w *world) search(query string) ([]searchResult, error) {
	address := w.searXNG.JoinPath("search")
	address.RawQuery = url.Values{"q": {query}, "format": {"json"}}.Encode()
	answer, err := gateway.Exchange(w.ctx, http.DefaultTransport, http.MethodGet, address.String(), http.Header{}, nil)
	if err != nil {
		return nil, err
	}
	var found struct{ Results []searchResult }
	if answer.Status != http.StatusOK || json.Unmarshal(answer.Body, &found) != nil {
		return nil, fmt.Errorf("SearXNG answered %d and no JSON; its `search.formats` must list json", answer.Status)
	}
	return found.Results[:min(len(found.Results), maxResults)], nil
}

func (w *world) serveModel(a *record.Action, r request) gateway.Response {
	a.Target, a.Input = r.URL.Path, gateway.Clip(a.Input, maxAnswer)
	answer, err := gateway.Relay(w.ctx, w.Relayed, a, r.Request, r.body)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.refusal = err.Error()
	} else if a.Denial == "" {
		w.refusal = ""
	}
	return answer
}
