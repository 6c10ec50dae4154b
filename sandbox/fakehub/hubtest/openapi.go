package hubtest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// description is GitHub's, split into pieces but not yet understood. It is
// 13 MB, so only the operations that a test uses are loaded, each once.
type description struct {
	Paths      map[string]map[string]json.RawMessage
	Components map[string]map[string]json.RawMessage

	mu     sync.Mutex
	routes map[string]*routers.Route
}

var published = sync.OnceValues(func() (*description, error) {
	openapi3.SchemaErrorDetailsDisabled = true
	d := &description{routes: map[string]*routers.Route{}}
	return d, readPackage("@octokit/openapi/generated/api.github.com.json", d)
})

var (
	reference = regexp.MustCompile(`"\$ref":\s*"#/components/([^/"]+)/([^"]+)"`)
	parameter = regexp.MustCompile(`\{(\w+)\}`)
)

// Validate checks a request and its reply. The description leaves out most
// errors, so only a successful reply must have a status that it lists.
func Validate(exchange fakehub.Exchange) error {
	if exchange.Route == "" {
		return errors.New("the local GitHub does not serve it")
	}
	d, err := published()
	if err != nil {
		return err
	}
	route, err := d.route(exchange.Route)
	if err != nil {
		return err
	}
	ctx := context.Background()
	request := &openapi3filter.RequestValidationInput{
		Request:    exchange.Request.Clone(ctx),
		Route:      route,
		PathParams: map[string]string{},
		Options:    &openapi3filter.Options{SkipSettingDefaults: true},
	}
	request.Request.Body = io.NopCloser(bytes.NewReader(exchange.RequestBody))
	for _, match := range parameter.FindAllStringSubmatch(route.Path, -1) {
		request.PathParams[match[1]] = exchange.Request.PathValue(match[1])
	}
	for name := range exchange.Request.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			return fmt.Errorf("there is no query parameter %q", name)
		}
	}
	if err := openapi3filter.ValidateRequest(ctx, request); err != nil {
		return err
	}
	return openapi3filter.ValidateResponse(ctx, &openapi3filter.ResponseValidationInput{
		RequestValidationInput: request,
		Status:                 exchange.Status,
		Header:                 exchange.Header,
		Body:                   io.NopCloser(bytes.NewReader(exchange.Body)),
		Options:                &openapi3filter.Options{IncludeResponseStatus: exchange.Status < http.StatusBadRequest},
	})
}

func (d *description) route(name string) (*routers.Route, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if route := d.routes[name]; route != nil {
		return route, nil
	}
	method, path, _ := strings.Cut(name, " ")
	operation := d.Paths[path][strings.ToLower(method)]
	if operation == nil {
		return nil, fmt.Errorf("GitHub has no operation %s", name)
	}
	components := map[string]map[string]json.RawMessage{}
	d.collect(operation, components)
	excerpt, err := json.Marshal(map[string]any{
		"openapi":    "3.0.3",
		"paths":      map[string]any{path: map[string]any{strings.ToLower(method): operation}},
		"components": components,
	})
	if err != nil {
		return nil, err
	}
	spec, err := openapi3.NewLoader().LoadFromData(excerpt)
	if err != nil {
		return nil, err
	}
	item := spec.Paths.Value(path)
	d.routes[name] = &routers.Route{Spec: spec, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)}
	return d.routes[name], nil
}

// collect gathers the components that a piece refers to, directly or not.
func (d *description) collect(piece json.RawMessage, into map[string]map[string]json.RawMessage) {
	for _, match := range reference.FindAllSubmatch(piece, -1) {
		kind, name := string(match[1]), string(match[2])
		if into[kind] == nil {
			into[kind] = map[string]json.RawMessage{}
		}
		if into[kind][name] == nil {
			into[kind][name] = d.Components[kind][name]
			d.collect(into[kind][name], into)
		}
	}
}
