package handlers

import (
	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/forge"
)

// envelope is what every event in a repository has. Events name just the fields that are read:
// go-github's own types refuse a custom property with several values, and some of GitHub's
// timestamps, and decoding all of a payload would double the cost of intake.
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

func (e *envelope) repo() forge.Repo {
	r := e.Repository
	return forge.Repo{
		ID: r.ID, InstallationID: e.Installation.GetID(), Owner: r.Owner.Login, Name: r.Name, Private: r.Private, DefaultBranch: r.DefaultBranch,
	}
}
