package preview

import (
	"context"
	_ "embed" // for the fleet
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

//go:embed stories/fleet.txtar
var fleet []byte

// URL is the dashboard's address.
func (s *Stage) URL() string { return s.app.URL }

// fleetCommits returns each round's commits by repository. Round 0 creates them.
func fleetCommits() (rounds []map[string]fakehub.Files) {
	for _, file := range txtar.Parse(fleet).Files {
		// A name is "ROUND REPOSITORY,... PATH".
		parts := strings.Fields(file.Name)
		round, _ := strconv.Atoi(parts[0])
		for len(rounds) <= round {
			rounds = append(rounds, map[string]fakehub.Files{})
		}
		for name := range strings.SplitSeq(parts[1], ",") {
			if rounds[round][name] == nil {
				rounds[round][name] = fakehub.Files{}
			}
			rounds[round][name][parts[2]] = string(file.Data)
		}
	}
	return rounds
}

// Populate gives the dashboard more to show: it has the stories' default branches
// judged, and pushes to a few more repositories. Every figure comes from the work that this starts.
func (s *Stage) Populate(ctx context.Context) (err error) {
	if err := s.hub.Install(ctx, owner); err != nil {
		return err
	}
	repos := map[string]*fakehub.Repo{}
	for round, commits := range fleetCommits() {
		for _, name := range slices.Sorted(maps.Keys(commits)) {
			if round == 0 {
				if repos[name], err = s.createRepo(ctx, "demo "+name, name, "main"); err != nil {
					return err
				}
			}
			if err := push(ctx, repos[name], commits[name]); err != nil {
				return err
			}
		}
		if err := s.app.WaitIdle(ctx); err != nil {
			return err
		}
	}
	return nil
}

func push(ctx context.Context, repo *fakehub.Repo, files fakehub.Files) error {
	before := repo.Head(ctx, repo.DefaultBranch)
	commit, err := repo.Commit(ctx, repo.DefaultBranch, files)
	if err != nil {
		return err
	}
	return repo.AnnouncePush(ctx, repo.DefaultBranch, before, commit)
}
