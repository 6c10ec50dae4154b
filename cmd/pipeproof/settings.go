package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/lookup"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// settingsIn reads the settings of the repository that holds a path. With no file, they are the defaults.
func settingsIn(path string) (config.Repo, error) {
	dir, err := filepath.Abs(path)
	if err != nil {
		return config.Repo{}, err
	}
	root := engine.RepositoryRoot(dir)
	if root == "" {
		return config.Repo{}, nil
	}
	return settingsFrom(os.DirFS(root))
}

// settingsAt reads the settings of a commit.
func settingsAt(ctx context.Context, git hostgit.Repo, commit string) (config.Repo, error) {
	tree, err := git.Tree(ctx, commit)
	if err != nil {
		return config.Repo{}, err
	}
	defer tree.Close()
	return settingsFrom(tree)
}

func settingsFrom(fsys fs.FS) (config.Repo, error) {
	info, err := fs.Stat(fsys, config.RepoFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return config.Repo{}, nil
	case err != nil:
		return config.Repo{}, err
	case !info.Mode().IsRegular():
		return config.Repo{}, fmt.Errorf("%s is not a regular file", config.RepoFile)
	}
	file, err := fsys.Open(config.RepoFile)
	if err != nil {
		return config.Repo{}, err
	}
	defer file.Close()
	data, err := bounded.Read(file, config.MaxRepoBytes)
	if err != nil {
		return config.Repo{}, fmt.Errorf("%s: %w", config.RepoFile, err)
	}
	settings, err := config.ParseRepo(data)
	if located, ok := errors.AsType[*config.Error](err); ok {
		err = fmt.Errorf("%s:%d: %s", config.RepoFile, located.Line, located.Message)
	}
	return settings, err
}

// lookupFromEnv returns nil, which keeps the audit offline, unless there is a token.
func lookupFromEnv(offline bool) (engine.Lookup, error) {
	token := cmp.Or(os.Getenv("GH_TOKEN"), os.Getenv("GITHUB_TOKEN"))
	if offline || token == "" {
		return nil, nil
	}
	host, err := config.HostFromEnv()
	if err != nil {
		return nil, err
	}
	return &lookup.Client{
		GitHubURL: cmp.Or(os.Getenv("GITHUB_API_URL"), lookup.GitHubURL), Token: token,
		OSVURL: cmp.Or(os.Getenv("PIPEPROOF_OSV_URL"), lookup.OSVURL), CacheDir: host.CacheDir,
	}, nil
}
