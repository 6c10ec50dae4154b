package preview

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

var (
	//go:embed stories/hidden-failure.txtar
	hiddenFailure []byte
	//go:embed stories/skipped-test.txtar
	skippedTest []byte
	//go:embed stories/failed-run.txtar
	failedRun []byte
)

// Story is an example repository with one pull request.
type Story struct {
	// Plot says what the pull request does.
	Plot string
	// RunsJobs is set when the story is about a failed run.
	RunsJobs bool

	// failingCheck is the one that must fail, in a story with no failed run.
	failingCheck record.Kind
	repo, branch string
	base, change fakehub.Files
}

// Stories returns the demo's stories. Their jobs need only Go, Python, git and a shell, and
// compile nothing, so that a first run is quick.
func Stories() []Story {
	return []Story{
		readStory(hiddenFailure, Story{repo: "prices", branch: "keep-test-log", failingCheck: record.KindAttack}),
		readStory(skippedTest, Story{repo: "stock", branch: "simplify-refunds", failingCheck: record.KindProve}),
		readStory(failedRun, Story{repo: "orders", branch: "add-next-id", RunsJobs: true}),
	}
}

// readStory takes the files under change/ for the pull request's.
func readStory(data []byte, story Story) Story {
	archive := txtar.Parse(data)
	story.Plot, story.base, story.change = strings.TrimSpace(string(archive.Comment)), fakehub.Files{}, fakehub.Files{}
	for _, file := range archive.Files {
		if name, changed := strings.CutPrefix(file.Name, "change/"); changed {
			story.change[name] = string(file.Data)
		} else {
			story.base[name] = string(file.Data)
		}
	}
	return story
}

// Tell plays a story.
func (s *Stage) Tell(ctx context.Context, story Story) (*Result, error) {
	repo, err := s.createRepo(ctx, "demo "+story.repo, story.repo, "main")
	if err != nil {
		return nil, err
	}
	if _, err := repo.Commit(ctx, repo.DefaultBranch, story.base); err != nil {
		return nil, err
	}
	if _, err := repo.Commit(ctx, story.branch, story.change); err != nil {
		return nil, err
	}
	return s.play(ctx, repo, story.branch, story.RunsJobs)
}

// EndsIn reports whether a result is the story's ending: a draft with the fix,
// or a failure that was proved.
func (s Story) EndsIn(result *Result) bool {
	if s.RunsJobs {
		return len(result.PullRequests) == 1
	}
	return slices.ContainsFunc(result.CheckRuns, func(run fakehub.CheckRun) bool {
		return run.Name == task.CheckName(s.failingCheck) && run.Conclusion == string(task.Failure)
	})
}
