package fakehub

import "net/http"

// BranchRules name the checks that must pass before a merge into a branch.
type BranchRules struct {
	// Rulesets has the checks of each ruleset, and Classic those of branch protection.
	Rulesets [][]string
	Classic  []string
}

// Protect replaces a branch's rules.
func (r *Repo) Protect(branch string, rules BranchRules) {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	r.rules[branch] = rules
}

// listBranchRules gives each ruleset a second rule, of a type that older clients do not know.
func listBranchRules(c *call) reply {
	var rules []object
	for _, names := range c.repo.rules[c.PathValue("branch")].Rulesets {
		checks := []object{}
		for _, name := range names {
			checks = append(checks, object{"context": name})
		}
		rules = append(rules,
			object{"type": "code_scanning", "parameters": object{"code_scanning_tools": []object{}}},
			object{"type": "required_status_checks", "parameters": object{"required_status_checks": checks, "strict_required_status_checks_policy": false}})
	}
	return reply{http.StatusOK, page(c, rules, func(rule object) object { return rule })}
}

func getBranch(c *call) reply {
	name := c.PathValue("branch")
	head, classic := c.repo.Head(c.Context(), name), c.repo.rules[name].Classic
	if head == "" {
		return notFound()
	}
	level, checks := "off", []object{}
	for _, check := range classic {
		level, checks = "everyone", append(checks, object{"context": check, "app_id": nil})
	}
	url, nobody := c.repo.url("/commits/"+head), each("author committer", nil)
	return reply{http.StatusOK, object{
		"name": name, "protected": classic != nil, "protection_url": url, "_links": each("html self", url),
		"protection": object{
			"enabled":                classic != nil,
			"required_status_checks": object{"enforcement_level": level, "contexts": append([]string{}, classic...), "checks": checks},
		},
		"commit": with(urls(url, "html comments"), nobody, object{
			"sha": head, "node_id": head, "url": url, "parents": []object{},
			"commit": with(nobody, object{"comment_count": 0, "message": "", "url": url, "tree": object{"sha": emptyTree, "url": url}}),
		}),
	}}
}
