package builtin

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

func TestABuildScriptNamesTheRunnersJDKs(t *testing.T) {
	assert.Equal(t, []string{"8", "21", "17"}, jdksNamedIn(`
		languageVersion = JavaLanguageVersion.of(8)
		languageVersion.set(JavaLanguageVersion.of("21"))
		kotlin { jvmToolchain(17) }
		JavaLanguageVersion.of(8); JavaLanguageVersion.of(19); JavaLanguageVersion.of(version)`))
}

func TestEveryMissedVersionIsFoundAtOnce(t *testing.T) {
	output := "No compatible toolchains found for request filter: {languageVersion=8, vendor=any}\n" +
		"No compatible toolchains found for request filter: {languageVersion=21, vendor=any}\n"
	assert.Equal(t, []Release{{toolchain.Java, "8"}, {toolchain.Java, "21"}}, MissedReleases(output, "ubuntu24"))
}

func TestAMavenThatIsTooOldIsSought(t *testing.T) {
	output := "[ERROR] Detected Maven Version: 3.8.7 is not in the allowed range [3.9,).\n"
	assert.Equal(t, []Release{{toolchain.Maven, "3.9"}}, MissedReleases(output, "ubuntu24"))
}
