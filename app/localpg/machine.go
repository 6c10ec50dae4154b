package localpg

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
)

// packaged are the folders where distributions put the server, off the PATH.
var packaged = []string{
	"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*",
	"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
}

var majorVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findBinaries returns the folder of the newest installed server, or of the
// given major version, since no other can read that version's data.
func findBinaries(wanted string) (string, error) {
	var folders []string
	if initdb, err := exec.LookPath("initdb"); err == nil {
		if initdb, err = filepath.EvalSymlinks(initdb); err == nil {
			folders = append(folders, filepath.Dir(initdb))
		}
	}
	for _, pattern := range packaged {
		matches, _ := filepath.Glob(pattern) // fails only for a malformed pattern
		folders = append(folders, matches...)
	}
	best, newest := "", 0
	for _, folder := range folders {
		out, _ := exec.Command(filepath.Join(folder, "postgres"), "--version").Output() // a client-only install has none
		match := majorVersion.FindSubmatch(out)
		if match == nil {
			continue
		}
		suitable := wanted == "" || wanted == string(match[1])
		if version, _ := strconv.Atoi(string(match[1])); suitable && version > newest {
			best, newest = folder, version
		}
	}
	switch {
	case best != "":
		return best, nil
	case wanted != "":
		return "", fmt.Errorf("its data needs PostgreSQL %s: install that version, or set DATABASE_URL", wanted)
	}
	return "", errors.New("PostgreSQL is not installed: install it (apt-get install postgresql), or set DATABASE_URL")
}

// claim returns the account to run Postgres as, and gives it the folder.
// Postgres refuses to run as root; anyone else runs it as themselves.
func claim(folder string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	info, err := os.Stat(folder)
	if err != nil {
		return nil, err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
		return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}, nil
	}
	postgres, _ := user.Lookup("postgres")
	nobody, _ := user.Lookup("nobody")
	account := cmp.Or(postgres, nobody)
	if account == nil {
		return nil, errors.New("it cannot run as root, and there is no postgres or nobody account: add one, or set DATABASE_URL")
	}
	uid, _ := strconv.Atoi(account.Uid) // always decimal on Unix
	gid, _ := strconv.Atoi(account.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(folder, uid, gid)
}

// Program returns the path of one of Postgres's programs, such as pg_dump.
func Program(name string) (string, error) {
	folder, err := findBinaries("")
	return filepath.Join(folder, name), err
}
