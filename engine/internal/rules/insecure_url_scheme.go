package rules

import (
	"cmp"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var insecureURLScheme = Rule{
	ID: "insecure-url-scheme", Agent: record.SupplyChain,
	Title:   "Code is fetched without encryption",
	Why:     "Anyone on the network's path can replace it.",
	Advice:  "Use `https://`.",
	Grading: "Medium. It covers pre-commit's repositories and GitLab's remote includes.",
	repository: func(p *pass) {
		for _, file := range p.Repo.PreCommit {
			for _, repo := range file.Get("repos").Items() {
				checkScheme(p, repo.Get("repo"))
			}
		}
	},
	workflow: func(p *pass, w *pipeline.Workflow) {
		for _, include := range w.Includes {
			if include.Get("integrity") == nil {
				checkScheme(p, cmp.Or(include.Get("remote"), include))
			}
		}
	},
}

func checkScheme(p *pass, url *pipeline.Node) {
	if isPlaintext(url.Text()) {
		p.report(hit{at: url.Pos, severity: record.Medium, subject: url.Value, message: code(url.Value) + " is not encrypted."})
	}
}

func isPlaintext(url string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(url), "://")
	return found && oneOf(scheme, "http", "git", "ftp") && !isLocalHost(hostOf(url))
}

func hostOf(url string) string {
	_, host, _ := strings.Cut(strings.ToLower(url), "://")
	if end := strings.IndexAny(host, "/?#"); end >= 0 {
		host = host[:end]
	}
	host = host[strings.LastIndexByte(host, '@')+1:]
	if port := strings.LastIndexByte(host, ':'); port > strings.LastIndexByte(host, ']') {
		host = host[:port]
	}
	return host
}

func isLocalHost(host string) bool {
	return oneOf(host, "localhost", "0.0.0.0", "[::1]") || strings.HasPrefix(host, "127.") || strings.HasSuffix(host, ".localhost")
}
