package verify

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Spec names a verifier in the form KIND:ARGUMENT, such as pytest:tests/.
type Spec struct{ Kind, Argument string }

// specForms has an argument in brackets where it defaults to the task's file.
var specForms = []string{"cmd:COMMAND", "score:COMMAND", "job:JOB", "pytest:SUITE", "pyright:[PATH]", "lean:[FILE]", "rdkit:SCAFFOLD", "rubric:TEXT"}

// Specs are the verifiers that must all accept.
type Specs []Spec

// ParseSpecs reads specs. It refuses a rubric with no real verifier beside it.
func ParseSpecs(texts ...string) (Specs, error) {
	var specs Specs
	judges, scores := 0, 0
	for _, text := range texts {
		kind, argument, _ := strings.Cut(text, ":")
		i := slices.IndexFunc(specForms, func(form string) bool { return strings.HasPrefix(form, kind+":") })
		if i < 0 {
			return nil, fmt.Errorf("there is no verifier %.40q; the verifiers are %s", kind, strings.Join(specForms, ", "))
		} else if argument = strings.TrimSpace(argument); argument == "" && !strings.Contains(specForms[i], "[") {
			return nil, fmt.Errorf("the verifier %s needs more: %s", kind, specForms[i])
		}
		if kind != "rubric" {
			judges++
		}
		if kind == "score" || kind == "rdkit" {
			scores++
		}
		specs = append(specs, Spec{kind, argument})
	}
	switch {
	case len(specs) == 0:
		return nil, fmt.Errorf("a verifier is needed: %s", strings.Join(specForms, ", "))
	case judges == 0:
		return nil, errors.New("a rubric is judged by a model, so it can only advise; add a verifier that runs something, such as cmd:COMMAND")
	case scores > 1:
		return nil, errors.New("only one verifier may give a score")
	}
	return specs, nil
}

// Rubric returns the text of the rubrics.
func (specs Specs) Rubric() string {
	var texts []string
	for _, spec := range specs {
		if spec.Kind == "rubric" {
			texts = append(texts, spec.Argument)
		}
	}
	return strings.Join(texts, "\n")
}

// Has reports whether one of them is of one of these kinds.
func (specs Specs) Has(kinds ...string) bool {
	return slices.ContainsFunc(specs, func(spec Spec) bool { return slices.Contains(kinds, spec.Kind) })
}

// Open returns the verifier of a task, whose file or folder has this name among files.
func (specs Specs) Open(sandbox Sandbox, files fs.FS, name string) (Verifier, error) {
	var verifiers []Verifier
	for _, spec := range specs {
		switch spec.Kind {
		case "cmd":
			verifiers = append(verifiers, Command(sandbox, spec.Argument))
		case "score":
			verifiers = append(verifiers, Scored(sandbox, spec.Argument))
		case "job":
			verifiers = append(verifiers, Job(sandbox, spec.Argument))
		case "pytest":
			verifiers = append(verifiers, Pytest(sandbox, spec.Argument))
		case "pyright":
			verifiers = append(verifiers, Pyright(sandbox, cmp.Or(spec.Argument, inWorkspace(name))))
		case "rdkit":
			verifiers = append(verifiers, Molecule(sandbox, name, spec.Argument))
		case "lean":
			file := name
			if path.Base(spec.Argument) != path.Base(name) {
				file = path.Clean(cmp.Or(spec.Argument, name))
			}
			original, err := fs.ReadFile(files, file)
			if err != nil {
				return nil, fmt.Errorf("the verifier lean needs a file: %w", err)
			}
			verifiers = append(verifiers, Lean(sandbox, file, string(original)))
		}
	}
	return All(verifiers...), nil
}
