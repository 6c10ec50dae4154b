package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/llm"
)

const (
	linesAtOnce = 400
	maxMatches  = 60
)

func (e *episode) tools() []gateway.Tool {
	tool := func(name, description string, run func(context.Context, gateway.Args) (string, error), params ...llm.Param) gateway.Tool {
		return gateway.Tool{Tool: llm.Tool{Name: name, Description: description, Params: params}, Target: "path", Run: func(ctx context.Context, args gateway.Args) (string, error) {
			if name != "verify" {
				e.idle = 0
			}
			return run(ctx, args)
		}}
	}
	return []gateway.Tool{
		tool("read", "Shows a file with your edits, or lists a folder.", e.read,
			llm.Param{Name: "path", Description: "A file or folder. The top folder is ."},
			llm.Param{Name: "line", Description: "The first line to show.", Integer: true, Optional: true}),
		tool("search", "Finds the lines that match a regular expression.", e.find,
			llm.Param{Name: "pattern", Description: "The regular expression."},
			llm.Param{Name: "path", Description: "The folder or file to look in.", Optional: true}),
		tool("edit", "Puts text in place of old. With no old, it replaces a whole region, or a whole file that is editable.", e.edit,
			llm.Param{Name: "text", Description: "The new text."},
			llm.Param{Name: "path", Description: "The file. It may be left out if only one is editable.", Optional: true},
			llm.Param{Name: "old", Description: "Exact text that occurs once in the file.", Optional: true},
			llm.Param{Name: "region", Description: "The region to replace, if the file has several.", Optional: true}),
		tool("verify", "Runs the verifier on your edits.", e.verify),
		tool("give_up", "Ends your try.", e.giveUp, llm.Param{Name: "reason", Description: "Why it cannot be done, and what you learned."}),
	}
}

func (e *episode) read(_ context.Context, args gateway.Args) (string, error) {
	name := path.Clean(args["path"])
	text, err := e.space.read(e.draft, name)
	if info, missing := fs.Lstat(e.Files, name); missing == nil && info.IsDir() && !errors.As(err, new(gateway.Denied)) {
		entries, err := fs.ReadDir(e.Files, name)
		var list strings.Builder
		for _, entry := range entries {
			list.WriteString(entry.Name())
			if entry.IsDir() {
				list.WriteByte('/')
			}
			list.WriteByte('\n')
		}
		return list.String(), err
	} else if err != nil {
		return "", err
	}
	lines := strings.SplitAfter(text, "\n")
	from := min(max(args.Int("line"), 1), len(lines)) - 1
	to := min(from+linesAtOnce, len(lines))
	shown := strings.Join(lines[from:to], "")
	if to < len(lines) {
		shown += fmt.Sprintf("[it goes on from line %d]", to+1)
	}
	return shown, nil
}

func (e *episode) find(ctx context.Context, args gateway.Args) (string, error) {
	pattern, err := regexp.Compile(args["pattern"])
	if err != nil {
		return "", err
	}
	root := path.Clean(args["path"])
	if _, err := e.space.read(nil, path.Join(root, "x")); errors.As(err, new(gateway.Denied)) {
		return "", gateway.Denied(root + " is outside the task")
	}
	var found []string
	err = walkText(e.Files, root, func(name, _ string) error {
		text, _ := e.space.read(e.draft, name) // what may not be read has no lines
		for i, line := range strings.Split(text, "\n") {
			if len(found) == maxMatches {
				found = append(found, "[there may be more]")
				return fs.SkipAll
			} else if line != "" && pattern.MatchString(line) {
				found = append(found, fmt.Sprintf("%s:%d: %.200s", name, i+1, line))
			}
		}
		return ctx.Err()
	})
	return cmp.Or(strings.Join(found, "\n"), "no line matches"), err
}

func (e *episode) edit(ctx context.Context, args gateway.Args) (string, error) {
	name, region := path.Clean(args["path"]), args["region"]
	if args["path"] == "" {
		name = e.Editable[0].Path
		for _, other := range e.Editable {
			if region != "" && other.Region == region {
				name = other.Path
				break
			} else if region == "" && other.Path != name {
				return "", errors.New("say which file, with path")
			}
		}
	}
	current, err := e.space.read(e.draft, name)
	if err != nil && (args["old"] != "" || !errors.Is(err, fs.ErrNotExist)) {
		return "", err
	}
	text, err := edited(current, args, region, e.space.regions[name])
	if err != nil {
		return "", err
	}
	gateway.NoteEdit(ctx, name, current, text)
	next, err := e.space.write(e.draft, name, text)
	if err != nil {
		return "", err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.edits >= e.Budget.Edits {
		e.ending = cmp.Or(e.ending, stopEdits)
		return "", gateway.Denied("the budget of edits is spent")
	}
	e.edits++
	e.draft = next
	return "edited " + name, nil
}

func edited(current string, args gateway.Args, region string, regions []string) (string, error) {
	if old := withLineEndsOf(current, args["old"]); old != "" {
		if count := strings.Count(current, old); count != 1 {
			return "", fmt.Errorf("old must occur once in the file, and occurs %d times", count)
		}
		return strings.Replace(current, old, withLineEndsOf(current, args["text"]), 1), nil
	}
	if region == "" && len(regions) == 0 {
		return withLineEndsOf(current, args["text"]), nil
	} else if region == "" && len(regions) == 1 {
		region = regions[0]
	}
	text, found := replaceRegion(current, region, args["text"])
	if !found {
		return "", fmt.Errorf("give old, or one of the file's regions: %s", cmp.Or(strings.Join(regions, ", "), "it has none"))
	}
	return text, nil
}

func (e *episode) verify(ctx context.Context, _ gateway.Args) (string, error) {
	v, repeat, err := e.judge(ctx, e.number, e.draft)
	if err != nil {
		return "", err
	}
	e.judged = e.draft
	if v.Number > 0 {
		e.last = v
	}
	if repeat {
		return v.report() + "\n\nThis very version was judged before. Change it.", nil
	}
	return v.report(), nil
}

func (e *episode) giveUp(_ context.Context, args gateway.Args) (string, error) {
	e.surrender = cmp.Or(strings.TrimSpace(args["reason"]), "it gave no reason")
	return "noted", nil
}
