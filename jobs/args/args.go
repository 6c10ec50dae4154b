// Package args holds the arguments of the App's River jobs. Queued jobs outlive an
// upgrade, so a job's kind and its JSON names must not change.
//
// It is the binary's own and promises no stable API.
package args

import (
	"cmp"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
)

// LowestPriority is for work that nobody waits for. The heartbeat shares out the other priorities.
const LowestPriority = 4

var attempts = map[task.Queue]int{task.GitHubQueue: 8, task.AuditQueue: 5, task.SandboxQueue: 3}

func in(queue task.Queue) river.InsertOpts {
	return river.InsertOpts{Queue: string(queue), MaxAttempts: attempts[queue]}
}

func whenIdle(queue task.Queue) river.InsertOpts {
	opts := in(queue)
	opts.Priority = LowestPriority
	return opts
}

// periodic jobs are not retried, since the next period comes soon.
func periodic() river.InsertOpts {
	return river.InsertOpts{Queue: string(task.GitHubQueue), MaxAttempts: 1}
}

// ForTask begins the arguments of a task's jobs. The store finds them by this field.
type ForTask struct {
	TaskID int64 `json:"task_id"`
}

// For names a task.
func For(t *task.Task) ForTask { return ForTask{t.ID} }

// Task returns the task's ID.
func (a ForTask) Task() int64 { return a.TaskID }

// Admit starts a task, unless its commit has been replaced.
type Admit struct{ ForTask }

func (Admit) Kind() string                 { return "admit" }
func (Admit) InsertOpts() river.InsertOpts { return in(task.GitHubQueue) }

// Work does what a task's kind says. The job is named after that kind.
type Work struct {
	ForTask
	Of task.Kind `json:"-"`
}

// Kind is "work" only for the empty value, which River reads to register the worker.
func (a Work) Kind() string                 { return cmp.Or(string(a.Of), "work") }
func (a Work) InsertOpts() river.InsertOpts { return in(a.Of.Traits().Queue) }

// KindAliases has one worker take the jobs of every kind of task.
func (Work) KindAliases() (names []string) {
	for _, kind := range task.Kinds() {
		names = append(names, string(kind))
	}
	return names
}

// Attack follows an audit. It carries the audit's base and settings, so that both judge alike.
type Attack struct {
	ForTask
	Base     string      `json:"base"`
	Settings config.Repo `json:"settings"`
	// Scheduled attacks let all other sandbox work go first.
	Scheduled bool `json:"scheduled,omitempty"`
}

func (Attack) Kind() string { return "attack" }
func (a Attack) InsertOpts() river.InsertOpts {
	opts := in(task.SandboxQueue)
	if a.Scheduled {
		opts.Priority = LowestPriority
	}
	return opts
}

// Publish sends GitHub what it lacks of a task.
type Publish struct {
	ForTask
	NotBefore time.Time `json:"not_before,omitzero"`
}

func (Publish) Kind() string                 { return "publish" }
func (Publish) InsertOpts() river.InsertOpts { return in(task.GitHubQueue) }

// Review asks whether a task's fix is still open, and still needed.
type Review struct {
	ForTask
	// Green is set when the workflow that failed has since passed.
	Green bool `json:"green,omitempty"`
}

func (Review) Kind() string                 { return "review" }
func (Review) InsertOpts() river.InsertOpts { return in(task.GitHubQueue) }

// Click is a press of a button on one of a task's checks.
type Click struct {
	ForTask
	Button task.Button `json:"button"`
	User   string      `json:"user"`
}

func (Click) Kind() string                 { return "click" }
func (Click) InsertOpts() river.InsertOpts { return in(task.GitHubQueue) }

// Command is a comment that asks for a task. Its commit is not known yet.
type Command struct {
	Repo     task.Repo    `json:"repository"`
	Delivery string       `json:"delivery"`
	Command  task.Command `json:"command"`
	// OnPull is false for a comment on an issue, which is about the default branch.
	OnPull bool `json:"on_pull"`
	// Wants is the kind of task that the comment asks for.
	Wants task.Kind `json:"wants"`
}

func (Command) Kind() string                 { return "command" }
func (Command) InsertOpts() river.InsertOpts { return in(task.GitHubQueue) }

// WantedKind also reads a job that the first release queued, which has no Wants.
func (a Command) WantedKind() task.Kind {
	if a.Command.Task != "" {
		return cmp.Or(a.Wants, task.Solve)
	}
	return cmp.Or(a.Wants, task.Repair)
}

// FirstAudit scores a repository that was just added. It posts nothing and needs
// no sandbox, so a whole organisation has its scores long before its first attacks.
type FirstAudit struct {
	Repo task.Repo `json:"repository"`
}

func (FirstAudit) Kind() string                 { return "survey" }
func (FirstAudit) InsertOpts() river.InsertOpts { return whenIdle(task.AuditQueue) }

// Confirm asks GitHub whether the App is installed on a repository, where events leave that open.
type Confirm struct {
	Repo task.Repo `json:"repository"`
}

func (Confirm) Kind() string                 { return "confirm" }
func (Confirm) InsertOpts() river.InsertOpts { return whenIdle(task.GitHubQueue) }

// FollowSARIF asks what became of an upload.
type FollowSARIF struct {
	Repo      task.Repo `json:"repository"`
	Upload    string    `json:"upload"`
	NotBefore time.Time `json:"not_before"`
}

func (FollowSARIF) Kind() string                 { return "follow_sarif" }
func (FollowSARIF) InsertOpts() river.InsertOpts { return whenIdle(task.GitHubQueue) }

// Sweep concludes the checks that no job will, and deletes old rows.
type Sweep struct{}

func (Sweep) Kind() string                 { return "sweep" }
func (Sweep) InsertOpts() river.InsertOpts { return periodic() }

// Schedule starts the attacks on default branches that are due.
type Schedule struct{}

func (Schedule) Kind() string                 { return "schedule" }
func (Schedule) InsertOpts() river.InsertOpts { return periodic() }

// Redeliver asks GitHub for the webhooks that were missed.
type Redeliver struct{}

func (Redeliver) Kind() string { return "reconcile" }
func (Redeliver) InsertOpts() river.InsertOpts {
	opts := periodic()
	// After a long outage one pass may outlast the period, and the next must not start beside it.
	opts.UniqueOpts.ByState = []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled, rivertype.JobStateRetryable,
	}
	return opts
}
