// Package llmtest serves a scripted model on loopback, with the API of OpenAI.
// It is for this module's own tests and benchmarks, and promises no stable API.
package llmtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/config"
)

// Request is what the model was sent.
type Request struct {
	Model    string
	Messages []Message
	Tools    []struct{ Function struct{ Name string } }
}

// Message is a part of a [Request].
type Message struct{ Role, Content string }

// Turn counts the replies that the model has given in this conversation.
func (r Request) Turn() (turn int) {
	for _, message := range r.Messages {
		if message.Role == "assistant" {
			turn++
		}
	}
	return turn
}

// Last is the newest message's text.
func (r Request) Last() string { return r.Messages[len(r.Messages)-1].Content }

// Text joins all messages.
func (r Request) Text() string {
	var text strings.Builder
	for _, message := range r.Messages {
		text.WriteString(message.Content + "\n")
	}
	return text.String()
}

// Reply is what the model answers. Each costs 100 tokens in and 10 out.
type Reply struct {
	Text, Reasoning string
	Calls           []Call
	// Serve, when set, writes the whole response itself.
	Serve http.HandlerFunc
}

// Call is a use of a tool.
type Call struct{ Name, Arguments string }

// Use returns a reply that calls one tool, with names and values in turn.
func Use(tool string, pairs ...string) Reply {
	args := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0]] = pair[1]
	}
	text, _ := json.Marshal(args) // strings always encode
	return Reply{Calls: []Call{{tool, string(text)}}}
}

// Status returns a reply that fails.
func Status(code int, retryAfter, message string) Reply {
	return Reply{Serve: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"message": message}})
	}}
}

// Script decides a reply. It may be called for several requests at once.
type Script func(Request) Reply

// Say gives these replies in each conversation, and then says that it is done.
func Say(replies ...Reply) Script {
	return func(req Request) Reply {
		if req.Turn() < len(replies) {
			return replies[req.Turn()]
		}
		return Reply{Text: "Done."}
	}
}

// Server is a running model.
type Server struct {
	*httptest.Server
	script Script

	mu       sync.Mutex
	requests []Request
}

// Start serves a script. The caller closes the server.
func Start(script Script) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.complete)
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"object": "list", "data": [{"id": "scripted", "object": "model"}]}`)
	})
	s.Server = httptest.NewServer(mux)
	return s
}

// Model returns the settings that reach the server.
func (s *Server) Model() config.Model { return config.Model{Name: "scripted", URL: s.URL + "/v1"} }

// Requests lists what it has been sent.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) {
	var req Request
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil || len(req.Messages) == 0 {
		http.Error(w, "not a conversation", http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, req)
	s.mu.Unlock()
	reply := s.script(req)
	if reply.Serve != nil {
		reply.Serve(w, r)
		return
	}
	var calls []any
	for i, call := range reply.Calls {
		calls = append(calls, map[string]any{
			"id": fmt.Sprintf("call_%d_%d", req.Turn(), i), "type": "function",
			"function": map[string]string{"name": call.Name, "arguments": call.Arguments},
		})
	}
	message := map[string]any{"role": "assistant", "content": reply.Text, "reasoning": reply.Reasoning, "tool_calls": calls}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{
		"object": "chat.completion", "model": req.Model,
		"choices": []any{map[string]any{"index": 0, "message": message, "finish_reason": "stop"}},
		"usage":   map[string]int{"prompt_tokens": 100, "completion_tokens": 10},
	})
}
