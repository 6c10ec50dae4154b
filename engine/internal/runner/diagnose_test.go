package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMissingCompilerIsFoundInABuildToolsWords(t *testing.T) {
	for output, want := range map[string]string{
		"  Could not find compiler set in environment variable CXX:\n\n  clang++.\n":   "clang++",
		"checking for gcc... clang\nchecking whether the C compiler works... no\n":     "clang",
		"checking for gcc... clang\nchecking whether the C compiler works... yes\n":    "",
		"checking for gcc... gcc\nchecking whether the C compiler works... no\n":       "",
		"  Could not find compiler set in environment variable CC:\n\n  no-such-cc.\n": "",
	} {
		assert.Equal(t, want, lackedProgram(output), output)
	}
}

func TestAProgramThatAptInstalledIsNamed(t *testing.T) {
	const job = "sudo apt-get -qy install tox libssl-dev\npip install nox\n"
	assert.Equal(t, "tox", installedByApt(job, "cd src; tox -e lint"))
	assert.Empty(t, installedByApt(job, "nox -s tox"))
}
