package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
)

// debianPackages hold the programs that GitHub's runners have and that the built system
// lacks. A job that fails for want of one starts again on a whole machine with its package.
var debianPackages = map[string]string{
	"7z": "p7zip-full", "ant": "ant", "bison": "bison", "clang": "clang", "clang++": "clang",
	"clang-tidy": "clang-tidy", "flex": "flex", "gfortran": "gfortran", "gh": "gh", "git-lfs": "git-lfs", "lsof": "lsof",
	"netstat": "net-tools", "ninja": "ninja-build", "parallel": "parallel", "shellcheck": "shellcheck", "swig": "swig",
	"time": "time", "tree": "tree", "xvfb-run": "xvfb xauth", "yamllint": "yamllint",
	"aria2c": "aria2", "brotli": "brotli", "dig": "dnsutils", "fakeroot": "fakeroot", "hg": "mercurial", "lex": "flex", "lz4": "lz4",
	"makeinfo": "texinfo", "patchelf": "patchelf", "pigz": "pigz", "Xvfb": "xvfb", "yacc": "bison",

	// The built system has these, and the host may not.
	"autoconf": "autoconf", "automake": "automake", "cmake": "cmake", "curl": "curl", "file": "file", "g++": "g++", "gcc": "gcc",
	"gpg": "gnupg", "jq": "jq", "libtoolize": "libtool", "lsb_release": "lsb-release", "m4": "m4", "make": "make",
	"mysql": "default-mysql-client", "nc": "netcat-openbsd", "patch": "patch", "pkg-config": "pkg-config", "psql": "postgresql-client",
	"rsync": "rsync", "sqlite3": "sqlite3", "ss": "iproute2", "ssh": "openssh-client", "unzip": "unzip", "wget": "wget",
	"xz": "xz-utils", "zip": "zip", "zstd": "zstd",
	"aclocal": "automake", "autoheader": "autoconf", "autoreconf": "autoconf", "bzip2": "bzip2", "c++": "g++", "cc": "gcc", "ctest": "cmake",
	"createdb": "postgresql-client", "pg_isready": "postgresql-client",
}

// serverPackages hold the servers that a job on GitHub only has to start, by the name of their service.
var serverPackages = map[string]string{"postgresql": "postgresql", "mysql": "mariadb-server", "nginx": "nginx", "apache2": "apache2"}

var unknownService = lazy.Regexp(`(\w+): unrecognized service`)

// libraryPackages hold the libraries that GitHub's runners have, by what a build looks for: a header, a program or a name for pkg-config.
var libraryPackages = map[string]string{
	"mysql.h": "default-libmysqlclient-dev", "mysql_config": "default-libmysqlclient-dev", "mysqlclient": "default-libmysqlclient-dev",
	"libpq-fe.h": "libpq-dev", "pg_config": "libpq-dev", "libpq": "libpq-dev",
	"sqlite3.h": "libsqlite3-dev", "sqlite3": "libsqlite3-dev", "yaml.h": "libyaml-dev", "openssl/ssl.h": "libssl-dev", "openssl": "libssl-dev",
}

var missingLibrary = lazy.Regexp(`([\w/-]+\.h): No such file|(\w+_config)(?::| executable) not found|` +
	`pkg-config --exists (\w+)' returned|Package '?(\w+)'?(?: was|, required by .*,) not found`)

// versionMatters lists the packages that may treat the same code differently from one version to the next.
var versionMatters = []string{"clang", "clang-tidy", "shellcheck", "yamllint", "postgresql", "mariadb-server"}

// lackedPackages returns those that hold a program, a server or a library that a failed step did not find.
func lackedPackages(output string) []string {
	if match := unknownService().FindStringSubmatch(output); match != nil {
		return strings.Fields(serverPackages[match[1]])
	}
	for _, match := range missingLibrary().FindAllStringSubmatch(output, -1) {
		if name := libraryPackages[cmp.Or(match[1:]...)]; name != "" {
			return []string{name}
		}
	}
	return strings.Fields(debianPackages[lackedProgram(output)])
}

// installPackages adds what an earlier start of the job lacked.
func (j *jobRun) installPackages(ctx context.Context) {
	packages := j.setting.packages
	if len(packages) == 0 || !j.hasRoot {
		return
	}
	if _, err := j.Shell(ctx, nil, script("install-packages"), packages...); err != nil {
		j.note("%s could not be installed: %v", strings.Join(packages, ", "), err)
		return
	}
	for _, name := range packages {
		if slices.Contains(versionMatters, name) {
			j.Caveat(name + " came from the system's registry, and may differ from what GitHub has")
		}
	}
}
