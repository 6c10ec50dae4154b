package rules

import (
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unpinnedImages = Rule{
	ID: "unpinned-images", Agent: record.SupplyChain,
	Title:   "A container image has no version",
	Why:     "The job runs whatever was pushed last, so it can break, or be taken over, with no change here.",
	Advice:  "Name a version, or better a digest, as in `image@sha256:...`.",
	Grading: "Medium for no tag, or `latest`. A tag without a digest is pedantic. Matrices and variables are filled in, and an image that cannot be worked out is let pass.",
	job: func(p *pass, job *flow.Job) {
		for _, container := range containersOf(job.Job) {
			value := job.Scope.Value(container.Image)
			if p.onGitLab() {
				value = job.Scope.Expand(container.Image.Text())
			}
			if value.Texts == nil && strings.HasSuffix(container.Image.Text(), ":latest") {
				value.Texts = []string{container.Image.Value}
			}
			checkImages(p, container.Image, value.Texts...)
		}
	},
	step: func(p *pass, step *flow.Step) {
		if step.Uses != nil && step.Uses.Kind == pipeline.Docker {
			checkImages(p, step.Uses.Node, step.Uses.Image)
		}
	},
	action: func(p *pass, action *pipeline.Action) {
		if image, ok := strings.CutPrefix(action.Runs.Image.Text(), "docker://"); ok {
			checkImages(p, action.Runs.Image, image)
		}
	},
}

// checkImages reports the worst of the images that one value can be.
func checkImages(p *pass, node *pipeline.Node, images ...string) {
	var worst hit
	for _, image := range images {
		if image == "" || strings.Contains(image, "@sha256:") {
			continue
		}
		_, tag, _ := strings.Cut(image[strings.LastIndexByte(image, '/')+1:], ":")
		if tag == "" || tag == "latest" {
			worst = hit{severity: record.Medium, message: code(image) + " is whatever was pushed last."}
			break
		}
		worst = hit{severity: record.Low, pedantic: true, message: code(image) + " has a tag, which can be moved, and no digest."}
	}
	if worst.message != "" {
		worst.at = node.Pos
		worst.subject, _, _ = strings.Cut(strings.TrimPrefix(node.Value, "docker://"), ":")
		p.report(worst)
	}
}
