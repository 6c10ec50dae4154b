package disk

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/pipeproof/pipeproof/sandbox/internal/userns"
)

// A whole machine's files belong to subordinate ids. An unprivileged Pipeproof
// reaches them by running itself, with one of these arguments, in a user namespace.
const (
	removeArg  = "__sandbox-remove"
	measureArg = "__sandbox-measure"
)

func init() {
	switch args := os.Args; {
	case len(args) == 3 && args[1] == removeArg:
		if err := os.RemoveAll(args[2]); err != nil {
			fmt.Print(err)
			os.Exit(1)
		}
		os.Exit(0)
	case len(args) == 4 && args[1] == measureArg:
		since, _ := strconv.ParseInt(args[3], 10, 64)
		size, _ := measure(args[2], time.Unix(0, since))
		fmt.Print(size)
		os.Exit(0)
	}
}

func inNamespace(args ...string) (string, error) {
	var output bytes.Buffer
	cmd := userns.Command(args...)
	cmd.Stdout = &output
	if err := userns.Start(cmd); err != nil {
		return "", err
	}
	if err := cmd.Wait(); err != nil {
		return "", fmt.Errorf("%w: %s", err, &output)
	}
	return output.String(), nil
}

func removeInNamespace(dir string) error {
	_, err := inNamespace(removeArg, dir)
	return err
}

func measureInNamespace(dir string, since time.Time) (int64, error) {
	output, err := inNamespace(measureArg, dir, strconv.FormatInt(since.UnixNano(), 10))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(output, 10, 64)
}
