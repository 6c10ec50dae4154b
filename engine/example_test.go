package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/pipeproof/pipeproof/engine"
)

func ExampleAudit() {
	const workflow = `on: push
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: go test ./... | tee test.log
`
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, fstest.MapFS{".github/workflows/ci.yml": {Data: []byte(workflow)}}); err != nil {
		log.Panic(err)
	}

	run, err := engine.Audit(context.Background(), engine.AuditRequest{Source: engine.Source{Dir: dir}})
	if err != nil {
		log.Panic(err)
	}
	for _, f := range run.Findings {
		if f.Severity.Blocks() {
			fmt.Printf("%s:%d %s\n", f.File, f.Line, f.Rule)
		}
	}
	// Output: .github/workflows/ci.yml:6 masked-exit-code
}
