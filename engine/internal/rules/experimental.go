package rules

import "github.com/pipeproof/pipeproof/engine/record"

// OfExperiments returns, in order of id, the rules that cannot be read from the files. Only an attack reports them.
func OfExperiments() []*Rule { return ofExperiments }

var ofExperiments = []*Rule{
	{
		ID: "cache-dependent-job", Agent: record.Reorder,
		Title:   "A job's result depends on what is in a cache",
		Why:     "A cache can be evicted or restored at any time, so the same commit passes on one day and fails on the next.",
		Advice:  "Hand files between jobs as artifacts, and skip on a cache hit only the steps whose whole result is in the cache.",
		Grading: "Medium when the job fails with its own cache, and low when it fails without another job's.",
	},
	{
		ID: "clock-dependent-test", Agent: record.Timing,
		Title:   "A test depends on the date or the time zone",
		Why:     "It will fail on some day, or on someone's machine, with no change to the code.",
		Advice:  "Give the code under test a fixed clock and zone, or set `TZ` for the step.",
		Grading: "Low.",
	},
	{
		ID: "missing-needs", Agent: record.Reorder,
		Title:   "A job uses the work of one that it does not wait for",
		Why:     "Nothing fixes the order of the two, so the result depends on which gets a runner first.",
		Advice:  "Add the other job to `needs`.",
		Grading: "Medium.",
	},
	{
		ID: "no-tests-run", Agent: record.FalseGreen,
		Title:   "A test step runs no test",
		Why:     "The check is green whatever the code does, and everyone takes it to be tested.",
		Advice:  "Point the command at the tests, and have it fail when it finds none.",
		Grading: "High when the repository has tests in that language, and no job runs any. Else low.",
	},
	{
		ID: "order-dependent-test", Agent: record.Reorder,
		Title:   "A test depends on the tests before it",
		Why:     "It fails when tests are added, renamed, split over machines or run alone.",
		Advice:  "Have each test set up the state that it needs, and undo what it changes.",
		Grading: "Medium.",
	},
	{
		ID: "silenced-test", Agent: record.FalseGreen,
		Title:   "A test that counted before a change no longer does",
		Why:     "It is still in the tree, so everyone takes it to guard the code, but it can fail with every check green.",
		Advice:  "Undo the filter, skip, rename or condition, or delete the test if it is no longer wanted.",
		Grading: "High if it fails when it is run anyway, and else medium.",
	},
	{
		ID: "speed-dependent-test", Agent: record.Timing,
		Title:   "A test fails on a slow machine",
		Why:     "Shared runners vary in speed, so the test is flaky, and people learn to run it again instead of reading it.",
		Advice:  "Wait for the condition instead of for a length of time, or give the deadline more room.",
		Grading: "Low.",
	},
	{
		ID: "test-never-runs", Agent: record.FalseGreen,
		Title:   "No job runs a test that is in the tree",
		Why:     "It can fail for months while every check is green.",
		Advice:  "Add it to a test command, or mark it as a test that runs only on request.",
		Grading: "Medium. High when no test runs at all, or when a change adds it and it fails. Low for a test that its own source switches off. Tests for another system or on request are let pass.",
	},
	{
		ID: "unchecked-artifact", Agent: record.Reorder,
		Title:   "A job stays green without an artifact that it takes",
		Why:     "When the artifact has expired or was never uploaded, the job checks or ships nothing, and reports success.",
		Advice:  "Download the artifact by name, or check that its files are there.",
		Grading: "Medium. A download with `continue-on-error` is taken to be optional.",
	},
	{
		ID: "unchecked-value", Agent: record.Env,
		Title:   "A bad value changes what a job does, and it stays green",
		Why:     "A secret, variable, input or output that is empty or malformed makes the job do less, or touch other files, unnoticed.",
		Advice:  "Check the value before using it, as `: \"${NAME:?}\"` does for an empty one.",
		Grading: "Medium when the job does less work or deletes other files, and low when it writes outside its workspace.",
	},
	{
		ID: "unnoticed-defect", Agent: record.FalseGreen,
		Title:  "Broken code passes everything that a pull request starts",
		Why:    "The tests of that code do not run, or nothing waits for them, so a green pull request says nothing of it.",
		Advice: "Make a job that must pass run those tests for every pull request that changes the code.",
		Grading: "High if no defect was noticed anywhere, or if the base noticed this one. Else medium. Every job that may test must have run. " +
			"Wrong golden files count only if the base noticed them, and are medium where the change edits a test.",
	},
	{
		ID: "unretried-request", Agent: record.Network,
		Title:   "One failed request fails the job",
		Why:     "Every service drops a request now and then, and each time someone has to read the log and run the job again.",
		Advice:  "Retry the command, or cache what it downloads.",
		Grading: "Low, with one finding for each host.",
	},
	{
		ID: "untested-change", Agent: record.FalseGreen,
		Title:   "A changed line can be wrong, and every job stays green",
		Why:     "No test depends on what the line does, so a mistake in it would be merged.",
		Advice:  "Add a test that fails with the edit shown.",
		Grading: "Low. It never fails a check. Logging, messages and generated code are let pass.",
	},
	{
		ID: "untested-folder", Agent: record.FalseGreen,
		Title:   "No job runs the tests in a folder",
		Why:     "Those tests can fail for months while every check is green.",
		Advice:  "Add the folder to a test command, or mark its tests as ones that run only on request.",
		Grading: "Medium, or high when no test runs at all. Examples, benchmarks and their like are let pass.",
	},
	{
		ID: "weakened-test", Agent: record.FalseGreen,
		Title:   "A test lost checks or was deleted, and its old form fails",
		Why:     "The code that it calls is still there and no longer does what the test asked, and nothing says so any more.",
		Advice:  "Mend the code and put the checks back, or have the test expect the new behaviour.",
		Grading: "Medium. Updating an expected value, and removing a feature with its tests, are no findings.",
	},
	{
		ID: "wide-version-range", Agent: record.Dependency,
		Title:   "A version that the manifest allows breaks the job",
		Why:     "CI tests one version of the range, so whoever gets another one finds the fault first.",
		Advice:  "Narrow the range to versions that work.",
		Grading: "Medium for the lowest version where there is no lockfile. Low for the highest, or for the one before a withdrawn version.",
	},
}
