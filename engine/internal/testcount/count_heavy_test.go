//go:build heavy

package testcount

import (
	"testing"

	"github.com/pipeproof/pipeproof/sandbox/images/imagetest"
)

func TestHeavyCount(t *testing.T) { countCases(t, "run-heavy", imagetest.SharedCacheDir(t)) }
