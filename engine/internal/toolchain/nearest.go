package toolchain

import (
	"context"
	"fmt"
	"strings"
)

// Nearest returns the version of a tool that is closest to one such as 16 or 8.0.36:
// that one, else one of its line, else the next line above, else the newest.
// An empty version takes the newest.
func (s *Store) Nearest(ctx context.Context, tool Tool, version string) (Toolchain, error) {
	for _, wanted := range widening(version) {
		chain, err := s.find(ctx, tool, parseRequest(tool, wanted))
		if err != errNotOffered { //nolint:errorlint // find returns it as it is
			return chain, err
		}
	}
	return Toolchain{}, errNotOffered
}

// widening lists ever looser requests for a version.
func widening(version string) (requests []string) {
	const linesAhead = 5
	for ; strings.Contains(version, "."); version = version[:strings.LastIndex(version, ".")] {
		requests = append(requests, version)
	}
	if major := parseVersion(version + ".0"); major != nil {
		for ahead := range uint64(linesAhead) {
			requests = append(requests, fmt.Sprint(major.Major()+ahead))
		}
	}
	return append(requests, "latest")
}
