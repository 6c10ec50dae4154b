package pipeline

import (
	"path"
	"strings"
)

// UsesKind says where the target of a `uses` lives.
type UsesKind uint8

// The kinds of target.
const (
	// Remote is owner/repo[/path]@ref.
	Remote UsesKind = iota
	// Local is ./path, which for a step is read from the workspace.
	Local
	// Self is $/path, which is read from the commit that holds the calling file.
	Self
	// Docker is docker://image.
	Docker
)

// Uses is a reference to an action or a reusable workflow.
type Uses struct {
	Node *Node
	Kind UsesKind

	Owner, Repo, Ref string
	// Path is the cleaned path within the repository, and "" for its root.
	Path  string
	Image string

	name string
}

// ParseUses reads a reference. It returns nil when the text is not one.
func ParseUses(node *Node) *Uses {
	text := strings.TrimSpace(node.Text())
	if image, ok := strings.CutPrefix(text, "docker://"); ok {
		return &Uses{Node: node, Kind: Docker, Image: image}
	}
	if rest, ok := strings.CutPrefix(text, "$/"); ok {
		return &Uses{Node: node, Kind: Self, Path: cleanPath(rest)}
	}
	if text == "." || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../") || strings.HasPrefix(text, `.\`) {
		return &Uses{Node: node, Kind: Local, Path: cleanPath(text)}
	}
	target, ref, _ := strings.Cut(text, "@")
	owner, rest, _ := strings.Cut(target, "/")
	repo, rest, _ := strings.Cut(rest, "/")
	if owner == "" || repo == "" || ref == "" {
		return nil
	}
	uses := &Uses{Node: node, Owner: owner, Repo: repo, Path: cleanPath(rest), Ref: ref}
	uses.name = strings.ToLower(path.Join(owner, repo, uses.Path))
	return uses
}

func cleanPath(text string) string {
	text = path.Join(".", strings.ReplaceAll(text, `\`, "/"))
	if text == "." {
		return ""
	}
	return text
}

// Name is a remote target without its ref, in lower case, such as
// "actions/cache/restore". It is "" for any other target, and for nil.
func (u *Uses) Name() string {
	if u == nil {
		return ""
	}
	return u.name
}

// Pinned reports whether the ref is a whole commit hash.
func (u *Uses) Pinned() bool { return IsCommit(u.Ref) }

// IsCommit reports whether text is a whole SHA-1 or SHA-256 hash.
func IsCommit(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdefABCDEF") == ""
}
