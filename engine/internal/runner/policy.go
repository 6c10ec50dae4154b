package runner

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
)

// An action is matched by its name, or by a prefix that ends in a slash.
var (
	publishingActions = append(strings.Fields(`softprops/action-gh-release ncipollo/release-action actions/create-release actions/upload-release-asset
		actions/deploy-pages peaceiris/actions-gh-pages jamesives/github-pages-deploy-action
		crazy-max/ghaction-github-pages googleapis/release-please-action google-github-actions/release-please-action
		release-drafter/release-drafter helm/chart-releaser-action cloudflare/wrangler-action
		cloudflare/pages-action amondnet/vercel-action azure/webapps-deploy
		aws-actions/amazon-ecs-deploy-task-definition google-github-actions/deploy-cloudrun
		google-github-actions/deploy-appengine firebaseextended/action-hosting-deploy
		stefanzweifel/git-auto-commit-action endbug/add-and-commit ad-m/github-push-action
		peter-evans/create-pull-request svenstaro/upload-release-action taiki-e/create-gh-release-action`), builtin.AllFacts().PublishingActions...)
	reportingActions = strings.Fields(`codecov/ coverallsapp/ andremiras/coveralls-python-action shogo82148/actions-goveralls
		codacy/codacy-coverage-reporter-action qltysh/qlty-action/coverage sonarsource/ github/codeql-action/upload-sarif
		dorny/test-reporter enricomi/publish-unit-test-result-action mikepenz/action-junit-report test-summary/action
		scacap/action-surefire-report madrapps/jacoco-report k1low/octocov-action py-cov-action/ ncruces/go-coverage-report
		marocchino/sticky-pull-request-comment peter-evans/create-or-update-comment peter-evans/find-comment
		thollander/actions-comment-pull-request slackapi/ rtcamp/action-slack-notify 8398a7/action-slack
		actions/upload-code-coverage actions/upload-pages-artifact actions/attest-build-provenance advanced-security/maven-dependency-submission-action
		benchmark-action/github-action-benchmark autofix-ci/action pre-commit-ci/lite-action`)
	// Caches, log decoration and guards of the runner itself change no result.
	needlessActions = append(strings.Fields(`step-security/harden-runner styfle/cancel-workflow-action mxschmitt/action-tmate jlumbroso/free-disk-space
		xt0rted/markdownlint-problem-matcher liskin/gh-problem-matcher-wrap-setup`), builtin.AllFacts().NeedlessActions...)

	publishingCommands = append([]string{
		"goreleaser release", "lerna publish", "changeset publish", "semantic-release",
		"docker push", "helm push", "helm upgrade", "kubectl apply", "terraform apply", "pulumi up",
		"gh release create", "gh release upload", "git push", "mkdocs gh-deploy", "firebase deploy", "netlify deploy",
		"wrangler deploy", "flyctl deploy", "serverless deploy", "cdk deploy", "aws s3 sync",
	}, ecosystem.PublishCommands()...)
	reportingPrograms = strings.Fields("codecov codecovcli coveralls goveralls cc-test-reporter sonar-scanner")
)

func usesOneOf(uses *pipeline.Uses, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if strings.HasSuffix(name, "/") {
			return strings.HasPrefix(uses.Name(), name)
		}
		return uses.Name() == name
	})
}

// publishes says what makes a job a publishing one. A job that publishes only
// under a step's condition, as on a tag, is a check whose step is left out.
func publishes(job *pipeline.Job) string {
	if job.Environment != nil {
		return "names an environment"
	}
	for _, step := range job.Steps {
		if what := stepPublishes(step); what != "" && step.If == nil {
			return what
		}
	}
	return ""
}

func stepPublishes(step *pipeline.Step) string {
	args := step.With.Get("args").Text()
	switch name := step.Uses.Name(); {
	case usesOneOf(step.Uses, publishingActions),
		name == "docker/build-push-action" && step.With.Get("push").IsTrue(),
		name == "goreleaser/goreleaser-action" && strings.Contains(args, "release") && !strings.Contains(args, "--snapshot"):
		return "uses " + name
	}
	for _, argv := range shell.CommandsIn(step.Run.Text()) {
		dryRun := slices.ContainsFunc(argv, func(arg string) bool { return strings.HasPrefix(arg, "--dry-run") || arg == "--snapshot" })
		for _, command := range publishingCommands {
			if !dryRun && isCommand(argv, command) {
				return "runs " + command
			}
		}
	}
	return ""
}

// isCommand reports whether argv runs a command's program, with the command's other words together among its arguments.
func isCommand(argv []string, command string) bool {
	program, words, _ := strings.Cut(command, " ")
	hasWords := words == "" || strings.Contains(" "+strings.Join(argv[1:], " ")+" ", " "+words+" ")
	return ecosystem.Program(argv[0]) == program && hasWords
}

// setsUp reports whether a step checks out the code or installs a toolchain.
func setsUp(step *pipeline.Step) bool {
	action, _ := builtin.For(step.Uses)
	return action.SetsUp
}

// leftOut says why a step is not run, if it is not.
func leftOut(step *pipeline.Step) string {
	switch {
	case stepPublishes(step) != "":
		return "it publishes"
	case usesOneOf(step.Uses, needlessActions):
		return "it changes no result"
	case usesOneOf(step.Uses, reportingActions) || onlyReports(step.Run.Text()):
		return "it only reports"
	}
	return ""
}

// onlyReports holds for a script that uploads a report and does nothing else but prepare for that.
func onlyReports(script string) (reports bool) {
	for _, argv := range shell.CommandsIn(script) {
		program := ecosystem.Program(argv[0])
		switch {
		case slices.Contains(reportingPrograms, program) || strings.Contains(strings.Join(argv, " "), "codecov.io/"):
			reports = true
		case slices.Contains(strings.Fields("echo cd export set chmod curl cat coverage"), program):
		case len(argv) > 1 && slices.Contains([]string{"install", "get"}, argv[1]):
		default:
			return false
		}
	}
	return reports
}

// LeavesOut reports whether the runner never runs a step, as it publishes, reports or changes no result.
func LeavesOut(step *pipeline.Step) bool { return leftOut(step) != "" }
