package fakehub

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// dashboardRoutes are those of set-up, and of people who have signed in.
func (h *Hub) dashboardRoutes() []route {
	return []route{
		{"POST /app-manifests/{code}/conversions", asAnyone, h.convertManifest},
		{"PATCH /app/hook/config", asApp, h.changeHook},
		{"GET /app/hook/deliveries", asApp, h.listDeliveries},
		{"POST /app/hook/deliveries/{delivery_id}/attempts", asApp, h.redeliver},
		{"GET /user", asPerson, h.getUser},
		{"GET /user/installations", asPerson, h.listUserInstallations},
		{"GET /user/installations/{installation_id}/repositories", asPerson, h.listUserRepos},
		{"PATCH " + repoRoute + "/pulls/{pull_number}", "pull_requests:write", updatePull},
		{"PUT " + repoRoute + "/pulls/{pull_number}/merge", "contents:write", mergePull},
	}
}

// SetRole makes a person's role admin, write or read. "" takes it away.
func (r *Repo) SetRole(login, role string) {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	r.roles[login] = role
}

// Revoke ends a person's tokens, as when they withdraw the App's authorisation.
func (h *Hub) Revoke(login string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.people, func(_, holder string) bool { return holder == login })
}

func (r *Repo) role(login string) string { return r.roles[login] }

func (r *Repo) mayWrite(login string) bool {
	return r.role(login) == "write" || r.role(login) == "admin"
}

// authorisePerson allows what both the person and the App may do.
func (h *Hub) authorisePerson(c *call, needs string) (refusal reply, ok bool) {
	if needs == asPerson {
		return reply{}, true
	}
	name, level, _ := strings.Cut(needs, ":")
	switch c.repo = h.repos[c.PathValue("owner")+"/"+c.PathValue("repo")]; {
	case c.repo == nil || c.repo.Private && c.repo.role(c.person) == "":
		return notFound(), false
	case !allows(h.options.Permissions, name, level) || level == "write" && !c.repo.mayWrite(c.person):
		return refuse(http.StatusForbidden, "Resource not accessible by integration"), false
	}
	return reply{}, true
}

func (h *Hub) getUser(c *call) reply {
	return reply{http.StatusOK, with(
		h.userJSON(c.person), each("bio blog company email hireable location name", nil),
		each("followers following public_gists public_repos", 0), each("created_at updated_at", stamp(time.Now())),
		object{"user_view_type": "public"},
	)}
}

// reposWhere lists the installed repositories that match, by name.
func (h *Hub) reposWhere(match func(*Repo) bool) []*Repo {
	all := slices.SortedFunc(maps.Values(h.repos), func(a, b *Repo) int { return strings.Compare(a.FullName(), b.FullName()) })
	return filter(all, func(r *Repo) bool { return !r.NotInstalled && match(r) })
}

func ownersOf(repos []*Repo) (owners []string) {
	for _, repo := range repos {
		owners = append(owners, repo.Owner)
	}
	return slices.Compact(owners)
}

func (h *Hub) listUserInstallations(c *call) reply {
	owners := ownersOf(h.reposWhere(func(r *Repo) bool { return r.role(c.person) != "" }))
	return reply{http.StatusOK, object{"total_count": len(owners), "installations": page(c, owners, h.installationJSON)}}
}

func (h *Hub) listUserRepos(c *call) reply {
	owner := h.installedOwner(c.number("installation_id"))
	repos := h.reposWhere(func(r *Repo) bool { return r.Owner == owner && r.role(c.person) != "" })
	if len(repos) == 0 {
		return notFound()
	}
	return reply{http.StatusOK, object{"total_count": len(repos), "repositories": page(c, repos, func(r *Repo) object { return r.jsonFor(c.person) })}}
}

func (r *Repo) jsonFor(login string) object {
	if login == "" {
		return r.json()
	}
	return with(r.json(), object{"permissions": object{"pull": true, "push": r.mayWrite(login), "admin": r.role(login) == "admin"}})
}
