package web

// Patterns lists every route, so that a test cannot miss one.
func Patterns() (patterns []string) {
	for _, r := range new(server).routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}
