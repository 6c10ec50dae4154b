package images

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pipeproof/pipeproof/sandbox"
)

// recipe is a system for mmdebstrap to build.
type recipe struct {
	variant  string
	packages []string
	// finish is a script that runs inside the new system.
	finish string
	// keepsLists keeps apt's package lists, since jobs install without updating them.
	keepsLists bool
}

// runnerSystem has what jobs expect of GitHub's Ubuntu, the libraries that this machine's Python
// may load, and libfaketime, with which an attack moves the clock.
var runnerSystem = recipe{
	variant: "apt", keepsLists: true,
	packages: strings.Fields(`sudo ca-certificates locales tzdata netbase lsb-release procps iproute2 gnupg
		build-essential cmake autoconf automake libtool pkg-config
		git curl wget jq zip unzip xz-utils zstd file rsync netcat-openbsd openssh-client
		postgresql-client libpq-dev default-mysql-client sqlite3 python3 python3-pip python3-venv
		libssl-dev zlib1g-dev libffi-dev libyaml-dev libfaketime`),
	finish: `echo 'en_US.UTF-8 UTF-8' >/etc/locale.gen && locale-gen`,
}

// CheckCanBuild says what this machine lacks for building a system.
func CheckCanBuild(ctx context.Context) error {
	_, err := buildArgs(ctx, runnerSystem)
	return err
}

func (s *source) build(ctx context.Context, r recipe) (*sandbox.Image, error) {
	args, err := buildArgs(ctx, r)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", sandbox.ErrUnsupported, err))
	}
	// A system is built anew each month, as a registry drops the packages that old lists name.
	key := fmt.Sprint(args, time.Now().UTC().Format("2006-01"))
	image, err := s.obtain(ctx, key, func(into *unpacker) (*sandbox.Image, error) {
		s.progress("Building a system from this machine's package registry. It takes minutes, and is kept")
		return &sandbox.Image{}, bootstrap(ctx, args, into)
	})
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w: a system could not be built: %w", sandbox.ErrUnsupported, err)
	}
	return image, err
}

func buildArgs(ctx context.Context, r recipe) ([]string, error) {
	const orNameAnImage = ", or name an image in PIPEPROOF_SANDBOX_IMAGE"
	release := hostRelease()
	targets, err := exec.CommandContext(ctx, "apt-get", "indextargets", "--no-release-info",
		"--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)", "Created-By: Packages").Output()
	if err != nil || release == "" {
		return nil, errors.New("a system is built from apt's sources, which this machine lacks; use Debian or Ubuntu" + orNameAnImage)
	}
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return nil, errors.New("mmdebstrap is not installed; run `sudo apt-get install mmdebstrap`" + orNameAnImage)
	}
	args := []string{"--mode=unshare", "--format=tar", "--variant=" + r.variant, "--include=" + strings.Join(r.packages, ",")}
	// Installs are faster without syncing, documentation and translations, which no job needs.
	args = append(args, "--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/locale/*/LC_MESSAGES/*")
	if r.keepsLists {
		args = append(args, "--skip=cleanup/apt/lists")
	}
	if r.finish != "" {
		args = append(args, `--customize-hook=chroot "$1" sh -ec "`+r.finish+`"`)
	}
	// A mirror that is a snapshot needs these, and so the host will have them.
	dateChecks, err := exec.CommandContext(ctx, "apt-config", "dump", "Acquire::Check-Valid-Until", "Acquire::Check-Date").Output()
	if err != nil {
		return nil, fmt.Errorf("apt-config: %w", err)
	}
	for setting := range strings.Lines(string(dateChecks)) {
		args = append(args, "--aptopt="+strings.TrimSpace(setting))
	}
	return slices.Concat(args, []string{release, "-"}, distributionSources(string(targets), release)), nil
}

func hostRelease() string {
	content, _ := os.ReadFile("/etc/os-release")
	for _, key := range []string{"UBUNTU_CODENAME=", "VERSION_CODENAME="} {
		if _, rest, found := strings.Cut("\n"+string(content), "\n"+key); found {
			value, _, _ := strings.Cut(rest, "\n")
			return strings.Trim(value, `"`)
		}
	}
	return ""
}

// distributionSources picks the distribution's own from apt's sources, which are
// lines of address, release and component. Other vendors use the release's name
// too, but have no -updates or -security. With none, mmdebstrap takes the usual mirror.
func distributionSources(targets, release string) []string {
	byAddress, isDistribution := map[string][]string{}, map[string]bool{}
	for line := range strings.Lines(targets) {
		fields := strings.Fields(line)
		if len(fields) != 3 {
			continue
		}
		address, err := url.Parse(fields[0])
		suffix, ofRelease := strings.CutPrefix(fields[1], release)
		if err != nil || !ofRelease || !strings.HasPrefix(address.Scheme, "http") {
			continue
		}
		address.User = nil // every job can read the system's sources
		isUpdates := suffix == "-updates" || suffix == "-security"
		if suffix == "" || isUpdates {
			key := address.String()
			byAddress[key] = append(byAddress[key], fmt.Sprintf("deb %s %s %s", key, fields[1], fields[2]))
			isDistribution[key] = isDistribution[key] || isUpdates
		}
	}
	var sources []string
	for address, lines := range byAddress {
		if isDistribution[address] {
			sources = append(sources, lines...)
		}
	}
	slices.Sort(sources)
	hasRelease := slices.ContainsFunc(sources, func(line string) bool { return strings.Contains(line, " "+release+" ") })
	if !hasRelease {
		return nil
	}
	return slices.Compact(sources)
}

// builderNeeds are the variables that mmdebstrap gets. Packages run scripts as they are installed, so it gets no key or token.
var builderNeeds = []string{"PATH", "TMPDIR", "http_proxy", "https_proxy", "no_proxy"}

func bootstrap(ctx context.Context, args []string, into *unpacker) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, "mmdebstrap", args...)
	cmd.Dir, cmd.Stderr, cmd.Env = "/", &log, []string{"LC_ALL=C"}
	for _, name := range builderNeeds {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	// On SIGTERM it removes its temporary folder.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 3*time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { output.Close() })()
	unpackErr := into.unpack(ctx, output)
	_, _ = io.Copy(io.Discard, output) // it cannot end until its output is read
	if err := cmd.Wait(); err != nil {
		const shown = 600
		words := strings.Join(strings.Fields(log.String()), " ")
		return fmt.Errorf("mmdebstrap: %w: %s", err, words[max(0, len(words)-shown):])
	}
	return unpackErr
}
