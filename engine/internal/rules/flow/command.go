package flow

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
)

// command follows one simple command, and returns what it prints.
func (r *scriptRun) command(c *shell.Command, stdin []piece) []piece {
	switch c.Program {
	case "echo", "Write-Output":
		return r.echo(c)
	case "printf":
		return r.printf(c)
	case "tee", "Out-File", "Add-Content":
		for _, target := range c.Operands() {
			r.write(target, stdin)
		}
		return stdin
	case "cat":
		if len(c.Operands()) == 0 {
			return stdin
		}
	}
	args, input := r.words(c.Words), valueOf(stdin).changed()
	r.commandIntake(c)
	r.noteEval(c, input)
	if agent := commandAgent(r.step, c, worse(args, input)); agent != nil {
		r.step.Agent = agent
		return r.unknown(c.Stmt, agent.output().through(r.script.Node, int(c.Stmt.Pos().Offset()), "the output of "+c.Program))
	}
	if c.Program == "read" {
		for _, name := range c.Operands() {
			r.variables[name] = input
		}
	}
	return r.unknown(c.Stmt, r.output(c, args, input))
}

// output judges the output of a command that is not followed piece by piece.
func (r *scriptRun) output(c *shell.Command, args, input Value) Value {
	if fetched, ok := r.fetchedText(c); ok {
		return r.step.Scope.available(fetched).through(r.script.Node, int(c.Stmt.Pos().Offset()), fetched.Origin)
	}
	switch c.Program {
	case "wc", "date", "sha1sum", "sha256sum", "sha512sum", "shasum", "md5sum", "true", "false", "test", "[", "exit", "set":
		return Value{}
	case "cat", "head", "tail", "cut", "sort", "uniq", "rev", "tac", "xargs", "tr", "sed", "awk", "grep", "jq", "yq", "paste":
		v := worse(args, input)
		if operands := c.Operands(); len(operands) > ownOperands(c) {
			v = worse(v, r.fileValue(r.step, operands[len(operands)-1]))
		}
		return filtered(c, v)
	case "basename", "dirname":
		return args
	default:
		return opaque
	}
}

// ownOperands is how many of a filter's operands are not files.
func ownOperands(c *shell.Command) int {
	switch c.Program {
	case "cat", "tac", "rev", "sort", "uniq":
		return 0
	case "head", "tail":
		return min(1, len(c.Value("-n", "-c")))
	case "tr", "xargs", "cut", "paste":
		return len(c.Args)
	case "jq":
		if c.Has("--arg", "--argjson") {
			return len(c.Args)
		}
	}
	return 1
}

// filtered judges text that has been through a filter, which may have left only harmless characters.
func filtered(c *shell.Command, v Value) Value {
	program, flags := strings.Join(c.Operands(), " "), ""
	for _, arg := range c.Args {
		if strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") {
			flags += arg
		}
	}
	switch {
	case c.Program == "tr" && strings.Contains(flags, "c"),
		c.Program == "sed" && (strings.Contains(program, "s/[^") || strings.Contains(program, "s|[^")) && strings.Contains(program, "g"),
		c.Program == "sed" && strings.Contains(program, `\1`) && strings.Contains(program, "[0-9]"),
		c.Program == "grep" && (strings.ContainsAny(flags, "cq") || strings.ContainsAny(flags, "ox") && narrow(program)),
		c.Program == "jq" && (strings.HasSuffix(program, "length") || strings.Contains(program, "tonumber")):
		return v.harmless()
	case c.Program == "jq" && (strings.Contains(program, "head.sha") || strings.Contains(program, "headRefOid")):
		return pullField("sha")
	case c.Program == "head" && (c.Has("-1", "-n1") || c.Value("-n") == "1"), c.Program == "tr" && strings.Contains(program, `\n`):
		v.oneLine = true
	}
	return v.changed()
}

// fetchedText recognises the commands that print an outsider's text, or a pull request's head.
func (r *scriptRun) fetchedText(c *shell.Command) (Value, bool) {
	if c.Program != "jq" && c.Program != "gh" && c.Program != "git" && c.Program != "cat" {
		return Value{}, false
	}
	line, query := strings.Join(c.Args, " "), c.Value("--jq", "-q")
	switch {
	case strings.Contains(line, "GITHUB_EVENT_PATH") && c.Program == "jq":
		field := strings.Trim(append(c.Operands(), "?")[0], ".")
		if strings.TrimFunc(field, func(r rune) bool { return isNameRune(r) || r == '.' }) != "" || strings.ContainsAny(field, " |") {
			return opaque, true
		}
		return githubValue(append([]string{"event"}, strings.FieldsFunc(field, func(r rune) bool { return r == '.' })...)), true
	case c.Is("gh", "pr", "view"), c.Is("gh", "issue", "view"), c.Is("gh", "api") && (strings.Contains(line, "/pulls/") || strings.Contains(line, "/issues/")):
		switch field := query[strings.LastIndexByte(query, '.')+1:]; {
		case field == "title" || field == "body":
			return Value{Trust: Outsider, Origin: "the " + field + " that gh fetched", oneLine: field == "title"}, true
		case field == "headRefName" || field == "headRefOid" || strings.HasSuffix(query, "head.ref") || strings.HasSuffix(query, "head.sha"):
			return pullField(field), true
		}
	case c.Is("git", "log"), c.Is("git", "show"):
		format := c.Value("--format", "--pretty")
		if slices.ContainsFunc([]string{"%s", "%b", "%B", "%an", "%ae"}, func(field string) bool { return strings.Contains(format, field) }) {
			return Value{Trust: Outsider, Origin: "a commit's message or author", events: []string{"push", "pull_request"}}, true
		}
	}
	return Value{}, false
}

// noteEval records a value that a command runs as code. Expressions pasted into
// the script are left out, since they are code wherever they stand.
func (r *scriptRun) noteEval(c *shell.Command, input Value) {
	var code []piece
	flag := slices.IndexFunc(c.Args, func(arg string) bool { return slices.Contains([]string{"-c", "-ec", "-lc", "-xc", "-e"}, arg) })
	isShell := slices.Contains([]string{"sh", "bash", "zsh", "dash"}, c.Program)
	switch {
	case c.Program == "eval" || c.Program == "Invoke-Expression":
		for _, word := range c.Words {
			code = append(code, r.pieces(word.Parts)...)
		}
	case c.Program == "ssh" && len(c.Words) > 1:
		code = r.pieces(c.Words[len(c.Words)-1].Parts)
	case flag >= 0 && flag+1 < len(c.Words) && (isShell && c.Args[flag] != "-e" || slices.Contains([]string{"python", "node", "ruby", "perl"}, c.Program)):
		code = r.pieces(c.Words[flag+1].Parts)
	case isShell && len(c.Operands()) == 0:
		code = r.unknown(c.Stmt, input)
	case (isShell || c.Program == "source" || c.Program == ".") && len(c.Operands()) > 0:
		code = r.unknown(c.Stmt, r.files[c.Operands()[0]])
	}
	for _, p := range code {
		isUntrusted := p.value.Trust > Opaque || p.value.Has(AgentOutput)
		if isUntrusted && !strings.HasPrefix(r.script.Node.Value[p.offset:], "${{") {
			r.step.Evals = append(r.step.Evals, Sink{Value: p.value, Into: c.Program, node: r.script.Node, offset: p.offset})
		}
	}
}

func (r *scriptRun) echo(c *shell.Command) []piece {
	var printed []piece
	for i, word := range c.Words {
		if printed == nil && slices.Contains([]string{"-n", "-e", "-E", "-en", "-ne"}, c.Args[i]) {
			continue
		}
		if printed != nil {
			printed = append(printed, piece{text: " ", known: true})
		}
		printed = append(printed, r.pieces(word.Parts)...)
	}
	if len(printed) > 0 {
		if rest, ok := strings.CutPrefix(printed[0].text, "::set-output name="); ok {
			name, _, _ := strings.Cut(rest, "::")
			r.export(r.step, r.outputs, Sink{Value: valueOf(printed).changed(), Into: "GITHUB_OUTPUT", Name: name, node: r.script.Node, offset: printed[0].offset})
		}
	}
	if c.Has("-n", "-en", "-ne") {
		return printed
	}
	return append(printed, piece{text: "\n", known: true})
}

func (r *scriptRun) printf(c *shell.Command) []piece {
	if len(c.Words) == 0 {
		return nil
	}
	var printed []piece
	args := c.Words[1:]
	for _, p := range r.pieces(c.Words[0].Parts) {
		for p.known {
			before, rest, found := strings.Cut(strings.ReplaceAll(p.text, `\n`, "\n"), "%")
			p.text = before
			if !found || rest == "" || len(args) == 0 {
				break
			}
			printed = append(printed, p)
			if rest[0] == 's' || rest[0] == 'b' {
				printed = append(printed, r.pieces(args[0].Parts)...)
			} else {
				printed = append(printed, piece{value: r.word(args[0]).harmless(), offset: p.offset})
			}
			p.text, args = rest[1:], args[1:]
		}
		printed = append(printed, p)
	}
	// The format is used again for the arguments that are left, most often one to a line.
	for _, word := range args {
		printed = append(append(printed, r.pieces(word.Parts)...), piece{text: "\n", known: true})
	}
	return printed
}
