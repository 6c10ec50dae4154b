package gitlab

import (
	"regexp"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
)

var ruleToken = lazy.Regexp(`\$\{?\w+\}?|"[^"]*"|'[^']*'|/(?:\\.|[^/\\])*/\w*|[=!][=~]|&&|\|\||\w+|\S`)

// maxRuleTokens bounds the parser's depth.
const maxRuleTokens = 1000

// ruleHolds computes the `if` of a GitLab rule. One that is not valid does not hold.
func ruleHolds(condition string, variables *eval.Object) bool {
	p := &ruleParser{tokens: ruleToken().FindAllString(condition, maxRuleTokens), variables: variables}
	return p.or() && len(p.tokens) == 0 && !p.invalid
}

type ruleParser struct {
	tokens    []string
	variables *eval.Object
	invalid   bool
}

func (p *ruleParser) accept(token string) bool {
	found := len(p.tokens) > 0 && p.tokens[0] == token
	if found {
		p.tokens = p.tokens[1:]
	}
	return found
}

func (p *ruleParser) or() bool {
	holds := p.and()
	for p.accept("||") {
		holds = p.and() || holds
	}
	return holds
}

func (p *ruleParser) and() bool {
	holds := p.comparison()
	for p.accept("&&") {
		holds = p.comparison() && holds
	}
	return holds
}

func (p *ruleParser) comparison() bool {
	if p.accept("!") {
		return !p.comparison()
	}
	if p.accept("(") {
		holds := p.or()
		p.invalid = !p.accept(")") || p.invalid
		return holds
	}
	switch left := p.operand(); {
	case p.accept("=="):
		return left == p.operand()
	case p.accept("!="):
		return left != p.operand()
	case p.accept("=~"):
		return patternMatches(eval.Text(p.operand()), eval.Text(left))
	case p.accept("!~"):
		return !patternMatches(eval.Text(p.operand()), eval.Text(left))
	default:
		return eval.Text(left) != ""
	}
}

// operand returns a string, or nil for null and for a variable that is not set.
func (p *ruleParser) operand() any {
	if len(p.tokens) == 0 {
		p.invalid = true
		return nil
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	switch {
	case token == "null":
		return nil
	case len(token) < 2:
	case token[0] == '$':
		if value, set := p.variables.Lookup(strings.Trim(token, "${}")); set {
			return eval.Text(value)
		}
		return nil
	case token[0] == '"' || token[0] == '\'':
		return token[1 : len(token)-1]
	case token[0] == '/':
		return token
	}
	p.invalid = true
	return nil
}

// patternMatches tests text against a /pattern/ with optional flags.
func patternMatches(pattern, text string) bool {
	end := strings.LastIndex(pattern, "/")
	if !strings.HasPrefix(pattern, "/") || end < 1 {
		return false
	}
	matches, _ := regexp.MatchString("(?"+pattern[end+1:]+":"+pattern[1:end]+")", text)
	return matches
}
