package cloud

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	motoVersion = "5.1.22"
	// packages are moto's server without the extras of services that no world offers, and the aws command.
	packages = "moto[s3,ssm,dynamodb]==" + motoVersion + " flask==3.1.3 flask-cors==6.0.5 werkzeug==3.1.9 boto3==1.45.8 botocore==1.45.8 awscli==1.46.3"
	// libraries is where a sandbox finds them.
	libraries = "/opt/aws"
)

// Tools are moto and the aws command, ready to be shown to a sandbox.
type Tools struct{ dir, python string }

// Install puts the tools below parent, unless they are there. It takes only
// wheels, so none of their code runs on the host.
func Install(ctx context.Context, parent string, python toolchain.Toolchain, progress func(string)) (*Tools, error) {
	if python.Version == nil || python.Version.Major() == 3 && python.Version.Minor() < 10 {
		return nil, &sandbox.UnavailableError{Cause: "the AWS emulator needs Python 3.10 or later", Mend: "Put one on PATH as python3"}
	}
	t := &Tools{
		dir:    filepath.Join(parent, record.Fingerprint(packages, fmt.Sprint(python.Version.Minor()))),
		python: filepath.Join(python.Root, "bin", "python3"),
	}
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(t.dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	if _, err := os.Stat(t.dir); err == nil {
		return t, nil
	}
	progress("installing moto and the aws command, which is done once")
	if err := t.install(ctx); err != nil {
		return nil, &sandbox.UnavailableError{
			Cause: "the AWS emulator could not be installed: " + err.Error(), Mend: "See that python3 has its venv module, and that pip reaches its index",
		}
	}
	return t, nil
}

func (t *Tools) install(ctx context.Context) error {
	work := t.dir + ".unfinished"
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	target, python := filepath.Join(work, "target"), t.python
	run := func(args ...string) error {
		cmd := exec.CommandContext(ctx, python, append([]string{"-I", "-m"}, args...)...)
		cmd.Dir = "/"
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", args[0], err, record.NewRedactor().Text(strings.TrimSpace(string(out[max(0, len(out)-600):]))))
		}
		return nil
	}
	if run("pip", "--version") != nil {
		if err := run("venv", filepath.Join(work, "venv")); err != nil {
			return err
		}
		python = filepath.Join(work, "venv", "bin", "python")
	}
	options := []string{"pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile", "--only-binary", ":all:", "--target", target}
	if err := run(append(options, strings.Fields(packages)...)...); err != nil {
		return err
	}
	// A sandbox cannot write there, so it would compile on every start. A file that fails is only slower.
	_ = run("compileall", "-q", "-j", "0", target)
	err := filepath.WalkDir(target, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chmod(name, 0o755) // for the sandbox's user, whatever the umask
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	return os.Rename(target, t.dir)
}

// Mount shows the tools to a sandbox, which also needs the host's Python.
func (t *Tools) Mount() sandbox.Mount { return sandbox.Mount{Source: t.dir, Target: libraries} }

// Command is a script that runs the aws command. It names the endpoint, since for
// a few services, such as RDS, the command passes over AWS_ENDPOINT_URL.
func (t *Tools) Command() string {
	return fmt.Sprintf("#!/bin/sh\nPYTHONPATH=%[1]s exec '%[2]s' -S %[1]s/bin/aws --endpoint-url http://%[3]s \"$@\"\n", libraries, t.python, Host)
}
