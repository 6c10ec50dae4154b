// Package lockfile lists the package versions in a lockfile, each with its line.
package lockfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/lookup"
)

// maxBytes caps a lockfile, which is far larger than a pipeline file.
const maxBytes = 32 << 20

// Locked is one version of one package.
type Locked struct {
	lookup.Package
	Pos pipeline.Pos
}

// Parse returns the packages in a lockfile. A file of another kind has none.
func Parse(name string, data []byte) ([]Locked, error) {
	readVersions, packages := ecosystem.VersionReaderOf(name)
	if readVersions == nil {
		return nil, nil
	}
	file, err := pipeline.Decode(name, data)
	if err != nil {
		return nil, err
	}
	var locked []Locked
	err = readVersions(file, func(name, version string, line int) {
		if name != "" && strings.IndexAny(version, "0123456789") == 0 {
			locked = append(locked, Locked{lookup.Package{Ecosystem: packages.Packages.Advisories, Name: name, Version: version}, pipeline.Pos{File: file, Line: line, Column: 1}})
		}
	})
	return locked, err
}

// Added returns the versions that head's lockfiles have and base's lack, in any of
// its lockfiles. With an error, it still returns those of the files that it could read.
func Added(base, head fs.FS, paths []string) ([]Locked, error) {
	var added []Locked
	var errs []error
	for _, name := range paths {
		if !namesVersions(name) || pipeline.IsSample(name) {
			continue
		}
		after, err := read(head, name)
		before, _ := read(base, name) // a lockfile that is new adds everything in it
		if err == nil && !bytes.Equal(before, after) {
			var locked []Locked
			locked, err = Parse(name, after)
			added = append(added, locked...)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s could not be read: %w", name, err))
		}
	}
	if len(added) == 0 {
		return nil, errors.Join(errs...)
	}
	known := all(base)
	var fresh []Locked
	for _, locked := range added {
		if !known[locked.Package] {
			known[locked.Package], fresh = true, append(fresh, locked)
		}
	}
	return fresh, errors.Join(errs...)
}

// all lists the versions in every lockfile that can be read.
func all(fsys fs.FS) map[lookup.Package]bool {
	known := map[lookup.Package]bool{}
	_ = fs.WalkDir(fsys, ".", func(name string, _ fs.DirEntry, _ error) error {
		if namesVersions(name) {
			data, _ := read(fsys, name)
			locked, _ := Parse(name, data)
			for _, l := range locked {
				known[l.Package] = true
			}
		}
		return nil
	})
	return known
}

func read(fsys fs.FS, name string) ([]byte, error) {
	if info, err := fs.Stat(fsys, name); err == nil && info.Size() > maxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxBytes>>20)
	}
	return fs.ReadFile(fsys, name)
}

func namesVersions(name string) bool {
	reader, _ := ecosystem.VersionReaderOf(name)
	return reader != nil
}
