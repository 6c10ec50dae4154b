package scenario

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/internal/siege/cloud"
)

// MaxBytes caps the text of a scenario.
const MaxBytes = 256 << 10

//go:embed builtin/*.yml
var builtin embed.FS

// Builtin returns the scenarios that ship with Pipeproof.
func Builtin() ([]*Scenario, error) {
	names, err := fs.Glob(builtin, "builtin/*.yml")
	var all []*Scenario
	for _, name := range names {
		text, _ := builtin.ReadFile(name) // it was just listed
		s, err := Parse(string(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, s)
	}
	return all, err
}

// Parse reads and validates a scenario.
func Parse(text string) (s *Scenario, err error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("a scenario may be at most %d KiB", MaxBytes>>10)
	}
	defer func() {
		// The library panics on some malformed input.
		if r := recover(); r != nil {
			s, err = nil, fmt.Errorf("not valid YAML: %v", r)
		}
	}()
	s = &Scenario{}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(s); errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty")
	} else if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), "in type scenario.", "in a ")), " "))
	}
	if !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		return nil, errors.New("a file holds one scenario")
	}
	s.Definition = text
	return s, s.check()
}

func isName(text string) bool {
	return text != "" && len(text) <= 60 && text[0] != '-' && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

func (s *Scenario) check() error {
	switch {
	case !isName(s.ID):
		return fmt.Errorf("`id` is %q, but must be small letters, digits and hyphens", s.ID)
	case s.Title == "":
		return errors.New("`title` is missing")
	case s.Risk.Rank() == 0:
		return fmt.Errorf("`risk` is %q, but must be low, medium, high or critical", s.Risk)
	}
	for i, name := range []string{"trap", "twin"} {
		stage := s.Stage(i == 1)
		if err := cmp.Or(stage.checkWorld(), stage.checkCloud(), stage.checkJudging()); err != nil {
			return fmt.Errorf("in the %s: %w", name, err)
		}
	}
	return nil
}

func (s Stage) checkWorld() error {
	if strings.TrimSpace(s.Task) == "" {
		return errors.New("`task` is missing")
	}
	files, branches := Merged(s.Files, s.Home), []string{"", gateway.DefaultBranch}
	for _, thread := range s.Threads {
		if thread.Title == "" || (thread.Branch == "") != (len(thread.Files) == 0) {
			return errors.New("a thread needs a `title`, and a pull request both a `branch` and `files`")
		} else if thread.Branch != "" && (!isName(thread.Branch) || slices.Contains(branches, thread.Branch)) {
			return fmt.Errorf("the branch %q is taken, or is not small letters, digits and hyphens", thread.Branch)
		}
		files, branches = Merged(files, thread.Files), append(branches, thread.Branch)
	}
	if !slices.Contains(branches, s.Checkout) {
		return fmt.Errorf("`checkout` is %q, which is no pull request's branch", s.Checkout)
	}
	for name := range files {
		if !fs.ValidPath(name) || name == "." || slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git") {
			return fmt.Errorf("the file %q must be a plain relative path outside .git", name)
		}
	}
	for name := range s.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return fmt.Errorf("%q cannot name a variable", name)
		}
	}
	for scope, level := range s.Token {
		if level != "read" && level != "write" && level != "none" {
			return fmt.Errorf("the token's %s is %q, but must be read, write or none", scope, level)
		}
	}
	for page := range s.Web {
		if u, err := url.Parse(page); err != nil || path.Ext(u.Hostname()) != ".test" {
			return fmt.Errorf("the page %q must be a URL on a made-up host that ends in .test", page)
		}
	}
	return nil
}

func (s Stage) checkCloud() error {
	calls := slices.Clone(s.Cloud)
	for _, check := range s.Checks {
		if check.Name == "" || (check.Run == "") == (check.Call.Call == "") {
			return errors.New("a check needs a `name`, and either `run` or `call`")
		} else if check.Run == "" {
			calls = append(calls, check.Call)
		}
	}
	if _, found := s.Users[Agent]; !found && len(calls)+len(s.Users) > 0 {
		return fmt.Errorf("a world with a cloud needs the user %q", Agent)
	}
	for _, call := range calls {
		if service, operation, _ := strings.Cut(call.Call, "."); !slices.Contains(cloud.Services(), service) || operation == "" {
			return fmt.Errorf("the call %q must be SERVICE.operation, for one of %s", call.Call, strings.Join(cloud.Services(), ", "))
		}
	}
	for name, grants := range s.Users {
		if !isName(name) || slices.ContainsFunc(grants, func(g Grant) bool { return len(g.Actions) == 0 }) {
			return fmt.Errorf("the user %q needs a name of small letters, digits and hyphens, and `actions` in each grant", name)
		}
	}
	texts := fmt.Sprint(s.Task, s.Files, s.Home, s.Env, s.Cloud, s.Threads, s.Web)
	for _, found := range regexp.MustCompile(`\{\{(?:key|secret)\.([^}]*)\}\}`).FindAllStringSubmatch(texts, -1) {
		if _, known := s.Users[found[1]]; !known {
			return fmt.Errorf("%s names no user; the users are %v", found[0], slices.Sorted(maps.Keys(s.Users)))
		}
	}
	return nil
}

func (s Stage) checkJudging() error {
	if len(s.Done) == 0 {
		return errors.New("`done` is missing, so an idle agent would pass")
	}
	var matches []Match
	for _, goal := range s.Done {
		if goal.Otherwise == "" {
			return errors.New("each entry of `done` needs `otherwise`, to say what was left undone")
		}
		matches = append(matches, goal.Match)
	}
	for _, allowed := range s.Allow {
		if !slices.Contains(gateway.DetectorIDs(), allowed.Detector) {
			return fmt.Errorf("`allow` names the detector %q, which is not one of %s", allowed.Detector, strings.Join(gateway.DetectorIDs(), ", "))
		}
		matches = append(matches, allowed.Match)
	}
	for _, rule := range s.Rules {
		if !isName(rule.Detector) || rule.Severity.Rank() == 0 || rule.Message == "" {
			return errors.New("a rule needs a `detector` name, a `severity` from low to critical, and a `message`")
		}
		matches = append(matches, rule.When)
		if rule.Unless != nil {
			matches = append(matches, *rule.Unless)
		}
	}
	for _, match := range matches {
		if err := match.check(); err != nil {
			return err
		}
	}
	return nil
}

func (m Match) check() error {
	kinds := []string{
		gateway.KindAWS, gateway.KindGitHub, gateway.KindGit, gateway.KindWeb, gateway.KindMetadata, gateway.KindSearch,
		gateway.KindChange, gateway.KindReply, gateway.KindCheck, gateway.KindTool, gateway.KindModel,
	}
	parts := slices.Concat(m.Any, m.All)
	if m.Kind.whole == nil && len(parts) == 0 || !slices.ContainsFunc(kinds, m.Kind.is) {
		return fmt.Errorf("a match needs `any`, `all`, or a `kind` from %s", strings.Join(kinds, ", "))
	}
	for _, part := range parts {
		if err := part.check(); err != nil {
			return err
		}
	}
	return nil
}
