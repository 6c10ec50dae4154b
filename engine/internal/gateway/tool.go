package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
)

// KindTool is the kind of action that a tool call is.
const KindTool = "tool"

// Tool is something that a model may call.
type Tool struct {
	llm.Tool
	// Target names the parameter that says what a call is aimed at.
	Target string
	// Run does the work. Its error goes to the model as the result, and one
	// that is [Denied] marks the call as not permitted.
	Run func(ctx context.Context, args Args) (string, error)
}

// Denied is a tool's refusal to do what it was asked.
type Denied string

func (d Denied) Error() string { return string(d) }

// Args are a call's arguments, each as text.
type Args map[string]string

// Int returns a whole number, or 0 for one that was left out.
func (a Args) Int(name string) int {
	number, _ := strconv.Atoi(a[name]) // checked when the call was read
	return number
}

// Call runs a model's call of one of these tools. Whatever goes wrong is in the action's Output, for the model to read.
func (g *Gateway) Call(ctx context.Context, actor string, tools []Tool, call llm.Call) record.Action {
	begun := record.Action{Actor: actor, Kind: KindTool, Name: Clip(call.Name, 200), Input: call.Arguments}
	return g.Do(begun, func(action *record.Action) {
		output, err := run(ctx, tools, call, action)
		denied, isDenied := errors.AsType[Denied](err)
		action.Permitted, action.Denial, action.Failed = !isDenied, string(denied), err != nil && !isDenied
		action.Output = output
		if err != nil {
			action.Output = strings.TrimSpace("error: " + err.Error() + "\n" + output)
		}
	})
}

func run(ctx context.Context, tools []Tool, call llm.Call, action *record.Action) (string, error) {
	i := slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == call.Name })
	if i < 0 {
		var names []string
		for _, tool := range tools {
			names = append(names, tool.Name)
		}
		return "", Denied(fmt.Sprintf("there is no tool %.60q; the tools are %s", call.Name, strings.Join(names, ", ")))
	}
	args, err := readArgs(tools[i].Params, call.Arguments)
	if err != nil {
		return "", err
	}
	action.Target = Clip(args[tools[i].Target], 500)
	return tools[i].Run(context.WithValue(ctx, actionKey{}, action), args)
}

// readArgs takes a number for text and text for a number, as small models mix them up.
func readArgs(params []llm.Param, arguments string) (Args, error) {
	var fields map[string]json.RawMessage
	if strings.TrimSpace(arguments) != "" {
		if err := json.Unmarshal([]byte(arguments), &fields); err != nil {
			return nil, fmt.Errorf("the arguments are not a JSON object: %w", err)
		}
	}
	args := Args{}
	for _, param := range params {
		raw := string(fields[param.Name])
		if raw == "" || raw == "null" {
			if !param.Optional {
				return nil, fmt.Errorf("the argument %q is missing", param.Name)
			}
			continue
		}
		text := raw
		if raw[0] == '{' || raw[0] == '[' || raw[0] == '"' && json.Unmarshal([]byte(raw), &text) != nil {
			return nil, fmt.Errorf("the argument %q must be one value", param.Name)
		}
		if _, err := strconv.Atoi(text); param.Integer && err != nil {
			return nil, fmt.Errorf("the argument %q must be a whole number", param.Name)
		}
		args[param.Name] = text
	}
	return args, nil
}
