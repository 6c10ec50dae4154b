package handlers

import (
	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/task"
)

// envelope is what every event in a repository has. Events name just the fields that are read:
// go-github's own types refuse a custom property with several values, and some of GitHub's timestamps.
type envelope struct {
	Action       string
	Installation *github.Installation
	Repository   struct {
		ID            int64
		Name          string
		Owner         account
		Private       bool
		DefaultBranch string `json:"default_branch"`
	}
}

type account struct{ Login string }

func (e *envelope) GetInstallation() *github.Installation { return e.Installation }
func (e *envelope) GetAction() string                     { return e.Action }

func (e *envelope) repo() task.Repo {
	r := e.Repository
	return task.Repo{
		ID: r.ID, InstallationID: e.Installation.GetID(), Owner: r.Owner.Login, Name: r.Name, Private: r.Private, DefaultBranch: r.DefaultBranch,
	}
}
