package fakehub

import (
	"fmt"
	"hash/crc32"
	"maps"
	"net/url"
	"strings"
	"time"
)

// GitHub's objects have many required fields that no client of the hub reads.
// These helpers fill them, so that every reply fits the published description.

func with(parts ...object) object {
	whole := object{}
	for _, part := range parts {
		maps.Copy(whole, part)
	}
	return whole
}

// each gives every one of the names the same value.
func each(names string, value any) object {
	fields := object{}
	for name := range strings.FieldsSeq(names) {
		fields[name] = value
	}
	return fields
}

// urls gives every one of the names a NAME_url field.
func urls(base, names string) object {
	fields := object{}
	for name := range strings.FieldsSeq(names) {
		fields[name+"_url"] = base + "/" + name
	}
	return fields
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func email(login string) string { return strings.TrimSuffix(login, "[bot]") + "@example.com" }

func (r *Repo) url(path string) string    { return r.hub.URL + "/repos/" + r.FullName() + path }
func (r *Repo) webURL(path string) string { return r.hub.URL + "/" + r.FullName() + path }

func (h *Hub) userJSON(login string) object {
	link, kind := h.URL+"/users/"+url.PathEscape(login), "User"
	if strings.HasSuffix(login, "[bot]") {
		kind = "Bot"
	}
	return with(
		urls(link, "avatar events followers following gists html organizations received_events repos starred subscriptions"),
		object{"id": crc32.ChecksumIEEE([]byte(login)), "node_id": login, "login": login, "type": kind, "url": link, "gravatar_id": nil, "site_admin": false},
	)
}

// authorship has the fields of everything that someone writes.
func (h *Hub) authorship(login string, id int64, url string) object {
	association := "NONE"
	if login == Maintainer {
		association = "MEMBER"
	}
	return with(each("created_at updated_at", stamp(time.Now())), object{
		"id": id, "node_id": fmt.Sprint(id), "url": url, "user": h.userJSON(login), "author_association": association,
	})
}

func (h *Hub) appJSON() object {
	return with(each("external_url html_url", h.URL+"/apps/"+appSlug), each("created_at updated_at", stamp(time.Now())), object{
		"id": AppID, "node_id": appSlug, "slug": appSlug, "name": appSlug, "description": nil,
		"owner": h.userJSON(Maintainer), "permissions": h.options.Permissions, "events": []string{},
	})
}

func (h *Hub) installationJSON(owner string) object {
	id := h.installations[owner]
	// The description asks an account to be both a user and an enterprise.
	account := with(h.userJSON(owner), each("name slug", owner), each("created_at updated_at", nil))
	return with(
		urls(fmt.Sprint(h.URL, "/app/installations/", id), "access_tokens html repositories"),
		each("single_file_name suspended_by suspended_at", nil),
		each("created_at updated_at", stamp(time.Now())),
		object{
			"id": id, "app_id": AppID, "app_slug": appSlug, "account": account, "target_id": account["id"], "target_type": "Organization",
			"repository_selection": "selected", "permissions": h.options.Permissions, "events": []string{},
		},
	)
}

func (r *Repo) json() object {
	return with(
		urls(r.url(""), `archive assignees blobs branches collaborators comments commits compare contents contributors
			deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment issue_events issues keys
			labels languages merges milestones notifications pulls releases ssh stargazers statuses subscribers subscription
			svn tags teams trees`),
		each("description homepage language mirror_url license", nil),
		each("fork disabled has_downloads has_issues has_projects has_wiki has_pages has_discussions", false),
		each("forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count network_count subscribers_count", 0),
		each("created_at updated_at pushed_at", stamp(time.Now())),
		object{
			"id": r.ID, "node_id": fmt.Sprint(r.ID), "name": r.Name, "full_name": r.FullName(), "owner": r.hub.userJSON(r.Owner),
			"archived": r.Archived, "private": r.Private, "default_branch": r.DefaultBranch, "url": r.url(""), "html_url": r.webURL(""), "clone_url": r.webURL(".git"),
			// A property with several values, which go-github cannot read.
			"custom_properties": object{"teams": []string{"web", "data"}},
		},
	)
}
