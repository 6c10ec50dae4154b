package bwrap

import (
	"io/fs"
	"os"
	"strings"
)

// mend says what to do about a sandbox that did not start, from its message
// and the settings of the machine whose files are host.
func mend(message string, host fs.FS) string {
	is := func(file, value string) bool {
		content, err := fs.ReadFile(host, file)
		return err == nil && strings.TrimSpace(string(content)) == value
	}
	exists := func(file string) bool {
		_, err := fs.Stat(host, file)
		return err == nil
	}
	switch {
	case strings.Contains(message, "function not implemented"):
		return "The sandbox needs Linux 5.14 or later"
	case strings.Contains(message, "mount the overlay"):
		return "Workspaces need overlayfs on ext4, XFS or Btrfs: run `sudo modprobe overlay`, " +
			"and point PIPEPROOF_CACHE_DIR at a local disk or, in a container, at a volume"
	case is("proc/sys/user/max_user_namespaces", "0"):
		return "User namespaces are off: run `sudo sysctl -w user.max_user_namespaces=15000`"
	case is("proc/sys/kernel/unprivileged_userns_clone", "0"):
		return "User namespaces are only for root: run `sudo sysctl -w kernel.unprivileged_userns_clone=1`"
	case exists(".dockerenv") || exists("run/.containerenv") || exists("run/secrets/kubernetes.io"):
		return "A container's default profiles block user namespaces: run it with `--security-opt seccomp=unconfined " +
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined`, or on Kubernetes with " +
			"Unconfined seccomp and AppArmor profiles and `procMount: Unmasked`"
	case is("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"):
		program, _ := os.Executable()
		return "AppArmor keeps user namespaces from programs without a profile: run `echo 'abi <abi/4.0>, profile pipeproof \"" +
			program + "\" flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/pipeproof && " +
			"sudo apparmor_parser -r /etc/apparmor.d/pipeproof`"
	}
	return "Check that `bwrap --unshare-all --ro-bind / / true` works for this user, or set PIPEPROOF_SANDBOX=docker"
}
