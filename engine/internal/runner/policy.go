package runner

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
)

// An action is matched by its name, or by a prefix that ends in a slash.
var (
	publishingActions = strings.Fields(`pypa/gh-action-pypi-publish js-devtools/npm-publish softprops/action-gh-release
		ncipollo/release-action actions/create-release actions/upload-release-asset actions/deploy-pages
		peaceiris/actions-gh-pages jamesives/github-pages-deploy-action crazy-max/ghaction-github-pages changesets/action
		googleapis/release-please-action google-github-actions/release-please-action release-drafter/release-drafter
		cycjimmy/semantic-release-action python-semantic-release/ release-plz/ marcoieni/release-plz-action
		katyo/publish-crates rubygems/release-gem helm/chart-releaser-action cloudflare/wrangler-action cloudflare/pages-action
		amondnet/vercel-action azure/webapps-deploy aws-actions/amazon-ecs-deploy-task-definition
		google-github-actions/deploy-cloudrun google-github-actions/deploy-appengine firebaseextended/action-hosting-deploy
		stefanzweifel/git-auto-commit-action endbug/add-and-commit ad-m/github-push-action peter-evans/create-pull-request
		svenstaro/upload-release-action taiki-e/create-gh-release-action taiki-e/upload-rust-binary-action`)
	reportingActions = strings.Fields(`codecov/ coverallsapp/ andremiras/coveralls-python-action shogo82148/actions-goveralls
		codacy/codacy-coverage-reporter-action qltysh/qlty-action/coverage sonarsource/ github/codeql-action/upload-sarif
		dorny/test-reporter enricomi/publish-unit-test-result-action mikepenz/action-junit-report test-summary/action
		scacap/action-surefire-report madrapps/jacoco-report k1low/octocov-action py-cov-action/ ncruces/go-coverage-report
		marocchino/sticky-pull-request-comment peter-evans/create-or-update-comment peter-evans/find-comment
		thollander/actions-comment-pull-request slackapi/ rtcamp/action-slack-notify 8398a7/action-slack
		actions/upload-pages-artifact actions/attest-build-provenance advanced-security/maven-dependency-submission-action
		benchmark-action/github-action-benchmark autofix-ci/action pre-commit-ci/lite-action`)
	// Caches, log decoration and guards of the runner itself change no result.
	needlessActions = strings.Fields(`swatinem/rust-cache step-security/harden-runner gradle/wrapper-validation-action
		gradle/actions/wrapper-validation styfle/cancel-workflow-action mxschmitt/action-tmate jlumbroso/free-disk-space
		xt0rted/markdownlint-problem-matcher liskin/gh-problem-matcher-wrap-setup re-actors/cache-python-deps`)

	publishingCommands = splitEach(`npm publish,pnpm publish,yarn publish,yarn npm publish,lerna publish,changeset publish,
		semantic-release,cargo publish,twine upload,uv publish,poetry publish,hatch publish,flit publish,pdm publish,gem push,
		mvn deploy,mvnw deploy,mvn release:perform,gradle publish,gradlew publish,dotnet nuget push,docker push,helm push,
		helm upgrade,kubectl apply,terraform apply,pulumi up,goreleaser release,gh release create,gh release upload,git push,
		mkdocs gh-deploy,firebase deploy,netlify deploy,wrangler deploy,flyctl deploy,serverless deploy,cdk deploy,aws s3 sync`)
	reportingPrograms = strings.Fields("codecov codecovcli coveralls goveralls cc-test-reporter sonar-scanner")
)

func splitEach(list string) [][]string {
	var commands [][]string
	for command := range strings.SplitSeq(list, ",") {
		commands = append(commands, strings.Fields(command))
	}
	return commands
}

func usesOneOf(uses *pipeline.Uses, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return uses.Name() == name || strings.HasSuffix(name, "/") && strings.HasPrefix(uses.Name(), name)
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
	for _, argv := range commandsIn(step.Run.Text()) {
		dryRun := slices.ContainsFunc(argv, func(arg string) bool { return strings.HasPrefix(arg, "--dry-run") || arg == "--snapshot" })
		for _, command := range publishingCommands {
			if !dryRun && tool.Program(argv[0]) == command[0] && holdsRun(argv[1:], command[1:]) {
				return "runs " + strings.Join(command, " ")
			}
		}
	}
	return ""
}

// holdsRun reports whether the words stand together among the arguments.
func holdsRun(args, words []string) bool {
	return len(words) == 0 || strings.Contains(" "+strings.Join(args, " ")+" ", " "+strings.Join(words, " ")+" ")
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
	for _, argv := range commandsIn(script) {
		program := tool.Program(argv[0])
		switch {
		case slices.Contains(reportingPrograms, program) || strings.Contains(strings.Join(argv, " "), "codecov.io/"):
			reports = true
		case slices.Contains(strings.Fields("echo cd export set chmod curl cat coverage"), program):
		case len(argv) > 1 && (argv[1] == "install" || argv[1] == "get"):
		default:
			return false
		}
	}
	return reports
}

// commandsIn lists a script's simple commands without their launchers.
func commandsIn(script string) [][]string {
	var commands [][]string
	for _, command := range ParseScript(script).Commands {
		commands = append(commands, command.Argv())
	}
	return commands
}

// ParseScript reads the text of a bash or sh script.
func ParseScript(text string) *shell.Script {
	return shell.Parse(pipeline.NewString(pipeline.Pos{}, text), shell.Posix)
}
