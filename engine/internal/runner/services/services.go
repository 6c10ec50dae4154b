// Package services knows the databases and caches that jobs most often run as
// services: which keep their state on disk, and how to run each without its image.
package services

import (
	"context"
	"embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
)

// server is what stands in for one official image. Its script is in scripts/.
type server struct {
	script string
	// tool is its package on conda-forge, if there is one, and packages are Debian's.
	tool     toolchain.Tool
	packages []string
	port     int
	// ready is a command that succeeds once it answers. With none, an open port is enough.
	ready, stopSignal string
	// client is the program for it that GitHub's runners have.
	client string
	// env gives its script more variables, from those of the service.
	env func(given map[string]string) []string
}

// initialised is the check of a server whose script makes this file once the data is set up.
const initialised = "test -e initialised"

var servers = map[string]server{
	"postgres": {
		script: "postgres", tool: toolchain.Postgres, packages: []string{"postgresql", "locales"}, port: 5432, client: "psql",
		ready: `PATH=$PATH:$(echo /usr/lib/postgresql/*/bin); pg_isready --host 127.0.0.1 --username postgres`, stopSignal: "SIGINT",
	},
	"mysql":     {script: "mysql", tool: toolchain.MySQL, packages: []string{"mariadb-server"}, port: 3306, client: "mysql", ready: initialised},
	"mariadb":   {script: "mysql", packages: []string{"mariadb-server"}, port: 3306, client: "mysql", ready: initialised},
	"redis":     {script: "redis", tool: toolchain.Redis, packages: []string{"redis-server"}, port: 6379, ready: "redis-cli ping | grep -q PONG"},
	"mongo":     {script: "mongo", tool: toolchain.MongoDB, port: 27017, ready: initialised, env: mongoEnv},
	"memcached": {script: "memcached", packages: []string{"memcached"}, port: 11211},
}

// durable are the images, by the last part of their names, that write all they hold to disk when they are stopped.
var durable = strings.Fields("postgres postgresql postgis pgvector timescaledb mysql mysql-server mariadb mongo redis")

//go:embed scripts
var scripts embed.FS

var (
	leadingVersion = lazy.Regexp(`^\d+(\.\d+){0,2}`)
	// changesSettings matches the commands whose effect lasts only until a server ends.
	changesSettings = lazy.Regexp(`(?i)\bset\s+(global\b|@@global\.)|\bconfig\s+set\b|setParameter|--save\b`)
)

// split returns an image's name, as in ghcr.io/acme/db, and the version that its tag starts with.
func split(image string) (name, version string) {
	image, _, _ = strings.Cut(image, "@")
	folder, last := path.Split(image)
	last, tag, _ := strings.Cut(last, ":")
	return folder + last, leadingVersion().FindString(tag)
}

// official returns the server for one of Docker's official images, also on a registry that mirrors them.
func official(image string) (server, bool) {
	name, _ := split(image)
	folder, last := path.Split(name)
	isOfficial := folder == "" || folder == "docker.io/" || path.Base(folder) == "library"
	found, known := servers[last]
	return found, known && isOfficial
}

// IsDurable reports whether a service loses nothing by a restart, in a job with this text.
func IsDurable(image, jobText string) bool {
	name, _ := split(image)
	return slices.Contains(durable, path.Base(name)) && !changesSettings().MatchString(jobText)
}

// Client returns the program for an image's server that GitHub's runners have, if any.
func Client(image string) string {
	found, _ := official(image)
	return found.client
}

// StandIn is a service that runs without its image.
type StandIn struct {
	Service sandbox.Service
	// Note says what ran in the image's place, and SameVersion whether that has the major version asked for.
	Note        string
	SameVersion bool
}

// Replace returns what stands in for a service. It reports false for an image that nothing can.
func Replace(ctx context.Context, tools *toolchain.Store, service sandbox.Service) (StandIn, bool) {
	found, known := official(service.Image)
	if !known {
		return StandIn{}, false
	}
	_, version := split(service.Image)
	standIn, search := StandIn{}, "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	var source string
	if chain, ok := found.fromCondaForge(ctx, tools, version); ok {
		major, _, _ := strings.Cut(version, ".")
		standIn.SameVersion = version == "" || major == fmt.Sprint(chain.Version.Major())
		source, search = fmt.Sprintf("%s %s from conda-forge", chain.Tool, chain.Version.Original()), chain.Root+"/bin:"+search
	} else if len(found.packages) > 0 {
		standIn.SameVersion = version == "" && found.tool == ""
		source, service.Packages = "the distribution's "+found.packages[0]+" package", found.packages
	} else {
		return StandIn{}, false
	}
	standIn.Note = fmt.Sprintf("the service %s was %s, as the image %s could not be had", service.Name, source, service.Image)
	standIn.Service = found.runIn(service, search)
	return standIn, true
}

func (s server) fromCondaForge(ctx context.Context, tools *toolchain.Store, version string) (toolchain.Toolchain, bool) {
	if s.tool == "" {
		return toolchain.Toolchain{}, false
	}
	chain, err := tools.Nearest(ctx, s.tool, version)
	return chain, err == nil
}

// runIn makes a service run the server's script. The job's health check is dropped, since it may need the image's programs.
func (s server) runIn(service sandbox.Service, searchPath string) sandbox.Service {
	script, err := scripts.ReadFile("scripts/" + s.script + ".sh")
	if err != nil {
		panic(err)
	}
	given := map[string]string{}
	for _, variable := range service.Env {
		name, value, _ := strings.Cut(variable, "=")
		given[name] = value
	}
	service.Env = append(slices.Clone(service.Env), "PATH="+searchPath)
	if s.env != nil {
		service.Env = append(service.Env, s.env(given)...)
	}
	service.Image, service.Entrypoint, service.Args = "", []string{"bash", "-c", string(script)}, nil
	service.Health, service.StopSignal = sandbox.Health{Command: s.ready, StartPeriod: 3 * time.Minute}, s.stopSignal
	if len(service.Ports) == 0 {
		service.Ports = []sandbox.Port{{Service: s.port}}
	}
	return service
}
