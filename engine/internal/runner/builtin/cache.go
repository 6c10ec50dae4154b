package builtin

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

func init() {
	actions["actions/cache"] = action(step.restoreCache)
	actions["actions/cache/restore"] = action(step.restoreCache)
	actions["actions/cache/save"] = action(step.saveCache)
}

// restoreCache sees only what earlier jobs of the same run saved, as in a repository's first run.
func (s step) restoreCache(ctx context.Context) error {
	key := s.input("key")
	match := matchCache(s.Stored(running.Cache), key, running.Lines(s.input("restore-keys")))
	if s.Uses().Name() == "actions/cache" && match != key {
		s.AfterSuccess(func(ctx context.Context, post running.Step) error { return step{post}.saveCache(ctx) })
	}
	s.SetOutput("cache-primary-key", key)
	if match == "" {
		if s.flag("fail-on-cache-miss") {
			return running.Failure("Failed to restore cache entry. Exiting as fail-on-cache-miss is set. Input key: " + key)
		}
		s.Log("Cache not found for input keys: " + key)
		return nil
	}
	s.SetOutput("cache-hit", strconv.FormatBool(match == key))
	s.SetOutput("cache-matched-key", match)
	if s.flag("lookup-only") {
		return nil
	}
	return s.Fetch(ctx, running.Item{Kind: running.Cache, Name: match}, "/")
}

// matchCache tries each key in turn: for a cache of that very name, then for the newest that starts with it.
func matchCache(oldestFirst []string, key string, restoreKeys []string) string {
	for _, prefix := range append([]string{key}, restoreKeys...) {
		if slices.Contains(oldestFirst, prefix) {
			return prefix
		}
		for _, name := range slices.Backward(oldestFirst) {
			if strings.HasPrefix(name, prefix) {
				return name
			}
		}
	}
	return ""
}

func (s step) saveCache(ctx context.Context) error {
	if !s.CacheIsWanted() {
		return nil
	}
	return s.storeCache(ctx, s.input("key"), running.Lines(s.input("path")))
}

func (s step) storeCache(ctx context.Context, key string, patterns []string) error {
	// GitHub keeps the first cache that is saved under a key.
	if slices.Contains(s.Stored(running.Cache), key) {
		return nil
	}
	files, _, err := s.Glob(ctx, patterns)
	// Build caches reach later jobs without being packed.
	for _, cache := range Caches("") {
		files = slices.DeleteFunc(files, func(file string) bool { return strings.HasPrefix(file, cache.Target+"/") })
	}
	if err != nil || len(files) == 0 {
		return err
	}
	return s.Store(ctx, running.Item{Kind: running.Cache, Name: key}, "/", files)
}
