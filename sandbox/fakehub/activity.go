package fakehub

// Activity is everything that the App has left on a repository.
type Activity struct {
	CheckRuns      []CheckRun      `json:"check_runs"`
	Comments       []Comment       `json:"comments"`
	ReviewComments []ReviewComment `json:"review_comments"`
	SARIFUploads   []SARIFUpload   `json:"sarif_uploads"`
	PullRequests   []Pull          `json:"pull_requests"`
	// Tokens are all that the App asked the hub for.
	Tokens []Token `json:"tokens"`
}

// Activity returns a copy of what the App has done so far, oldest first.
func (r *Repo) Activity() Activity {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	return Activity{
		CheckRuns:      values(r.checkRuns),
		Comments:       values(filter(r.comments, func(c *Comment) bool { return c.Author == Bot })),
		ReviewComments: values(r.suggestions),
		SARIFUploads:   values(r.uploads),
		PullRequests:   values(filter(r.pulls, func(p *Pull) bool { return p.Author == Bot })),
		Tokens:         values(r.hub.tokens),
	}
}

func values[T any](pointers []*T) []T {
	copies := make([]T, len(pointers))
	for i, p := range pointers {
		copies[i] = *p
	}
	return copies
}
