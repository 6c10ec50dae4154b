package lookup

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// osvBatchSize is the most queries that OSV takes in one request.
const osvBatchSize = 1000

// Advisories implements [Source].
func (c *Client) Advisories(ctx context.Context, packages []Package) ([][]Advisory, error) {
	found := make([][]Advisory, len(packages))
	var forOSV []int
	for i, p := range packages {
		if p.Ecosystem != Actions {
			forOSV = append(forOSV, i)
			continue
		}
		var err error
		if found[i], err = c.actionAdvisories(ctx, p); err != nil {
			return nil, err
		}
	}
	for batch := range slices.Chunk(forOSV, osvBatchSize) {
		if err := c.osvBatch(ctx, packages, batch, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// maxOSVPages bounds the pages of one batch. OSV starts a new one past 3,000 results.
const maxOSVPages = 20

// osvBatch fills found at the given indexes.
func (c *Client) osvBatch(ctx context.Context, packages []Package, indexes []int, found [][]Advisory) (err error) {
	ids, pages := map[int][]string{}, map[int]string{}
	for page, unfinished := 0, indexes; len(unfinished) > 0; page++ {
		if page == maxOSVPages {
			return fmt.Errorf("OSV's answer has more than %d pages", maxOSVPages)
		}
		if unfinished, err = c.osvPage(ctx, packages, unfinished, pages, ids); err != nil {
			return err
		}
	}
	for _, i := range indexes {
		if found[i], err = c.osvAdvisories(ctx, packages[i], ids[i]); err != nil {
			return err
		}
	}
	return nil
}

// osvPage adds to ids, and returns the indexes that have another page, whose tokens it puts in pages.
func (c *Client) osvPage(ctx context.Context, packages []Package, indexes []int, pages map[int]string, ids map[int][]string) (unfinished []int, err error) {
	var queries []any
	for _, i := range indexes {
		p := packages[i]
		query := map[string]any{"version": p.Version, "package": map[string]string{"name": p.Name, "ecosystem": p.Ecosystem}}
		if pages[i] != "" {
			query["page_token"] = pages[i]
		}
		queries = append(queries, query)
	}
	body, err := json.Marshal(map[string]any{"queries": queries})
	if err != nil {
		return nil, err
	}
	var reply struct {
		Results []struct {
			Vulns []struct{ ID string }
			Next  string `json:"next_page_token"`
		}
	}
	if err := c.getJSON(ctx, request{url: "/v1/querybatch", body: body, keep: briefly}, &reply); err != nil {
		return nil, err
	}
	if len(reply.Results) != len(indexes) {
		return nil, fmt.Errorf("OSV answered %d of %d queries", len(reply.Results), len(indexes))
	}
	for n, i := range indexes {
		for _, vuln := range reply.Results[n].Vulns {
			ids[i] = append(ids[i], vuln.ID)
		}
		if pages[i] = reply.Results[n].Next; pages[i] != "" {
			unfinished = append(unfinished, i)
		}
	}
	return unfinished, nil
}

type osvRecord struct {
	Summary, Withdrawn string
	Aliases            []string
	Specific           struct{ Severity string } `json:"database_specific"`
	Affected           []struct {
		Package struct{ Name string }
		Ranges  []struct {
			Type   string
			Events []struct{ Fixed string }
		}
	}
}

// osvAdvisories keeps one of the records that describe the same weakness. In
// order of id, GitHub's come before those of Go, Python and Rust, and only they have a severity.
func (c *Client) osvAdvisories(ctx context.Context, p Package, ids []string) ([]Advisory, error) {
	slices.Sort(ids)
	var advisories []Advisory
	seen := map[string]bool{}
	for _, id := range ids {
		var record osvRecord
		if err := c.getJSON(ctx, request{url: "/v1/vulns/" + url.PathEscape(id), keep: daily}, &record); err != nil {
			return nil, err
		}
		names := slices.Concat(record.Aliases, []string{id})
		if record.Withdrawn != "" || slices.ContainsFunc(names, func(name string) bool { return seen[name] }) {
			continue
		}
		for _, name := range names {
			seen[name] = true
		}
		advisory := Advisory{ID: id, Summary: record.Summary, Severity: severity(record.Specific.Severity), Fixed: record.fixed(p.Name)}
		if strings.HasPrefix(id, "MAL-") {
			advisory.Severity = "critical" // the package itself is malware
		}
		advisories = append(advisories, advisory)
	}
	return advisories, nil
}

func (r osvRecord) fixed(name string) []string {
	var versions []string
	for _, affected := range r.Affected {
		for _, span := range affected.Ranges {
			for _, event := range span.Events {
				if event.Fixed != "" && span.Type != "GIT" && strings.EqualFold(affected.Package.Name, name) {
					versions = append(versions, event.Fixed)
				}
			}
		}
	}
	return versions
}
