package report

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

// GitHub's limits on an upload.
const (
	sarifMaxResults   = 25_000
	sarifMaxGzipBytes = 10_000_000
	sarifMaxFlowHops  = 100
)

type sarifObject = map[string]any

// SARIF returns a run's findings as SARIF 2.1.0. Past GitHub's limits the least
// severe are left out, and a notification says how many. Audits and attacks go
// to separate categories, so that neither upload replaces the other.
func SARIF(run *record.Run) ([]byte, error) {
	findings := slices.Clone(run.Findings)
	slices.SortStableFunc(findings, func(a, b record.Finding) int { return b.Severity.Rank() - a.Severity.Rank() })
	for keep := min(len(findings), sarifMaxResults); ; keep /= 2 {
		data, err := json.Marshal(sarifLog(run, findings[:keep]))
		if err != nil || keep == 0 || fitsUpload(data) {
			return data, err
		}
	}
}

func fitsUpload(data []byte) bool {
	if len(data) <= sarifMaxGzipBytes/2 {
		return true
	}
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = zip.Write(data) // a buffer takes every write
	_ = zip.Close()
	return packed.Len() <= sarifMaxGzipBytes
}

func sarifLog(run *record.Run, findings []record.Finding) sarifObject {
	rules, results, indexes := []sarifObject{}, []sarifObject{}, map[string]int{}
	for _, f := range findings {
		if _, ok := indexes[f.Rule]; !ok {
			indexes[f.Rule], rules = len(rules), append(rules, sarifRule(f))
		}
		results = append(results, sarifResult(f, indexes[f.Rule]))
	}
	notes := []sarifObject{}
	for _, skipped := range run.Skipped {
		notes = append(notes, sarifObject{
			"level": "error", "message": sarifText("Could not be read: " + skipped.Reason),
			"locations": []any{sarifLocation(skipped.File, skipped.Line, 0)},
		})
	}
	for _, notRun := range run.NotRun {
		notes = append(notes, sarifObject{"level": "note", "message": sarifText(notRun.Rule + " was not run: " + notRun.Reason)})
	}
	if left := len(run.Findings) - len(findings); left > 0 {
		notes = append(notes, sarifObject{"level": "warning", "message": sarifText(fmt.Sprintf("%d less severe findings were left out to fit GitHub's limits.", left))})
	}
	return sarifObject{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0",
		"runs": []any{sarifObject{
			"tool":              sarifObject{"driver": sarifObject{"name": "Pipeproof", "language": "en-US", "rules": rules}},
			"automationDetails": sarifObject{"id": "pipeproof/" + string(run.Kind) + "/"},
			"language":          "en-US",
			"newlineSequences":  []string{"\r\n", "\n", "\r"},
			"columnKind":        "unicodeCodePoints",
			// GitHub drops all results of a run that is not successful, so an unread file is only a notification.
			"invocations": []any{sarifObject{"executionSuccessful": true, "toolExecutionNotifications": notes}},
			"results":     results,
		}},
	}
}

// sarifRule takes the rule's most severe finding, since GitHub grades security alerts by rule.
func sarifRule(f record.Finding) sarifObject {
	title, why := About(f)
	properties := sarifObject{"tags": []string{"reliability", string(f.Agent)}}
	if f.Agent == record.SupplyChain {
		properties = sarifObject{
			"tags":              []string{"security", string(f.Agent)},
			"security-severity": [...]string{"0.0", "2.0", "5.0", "8.0", "9.5"}[f.Severity.Rank()],
		}
	}
	return sarifObject{
		"id": f.Rule, "shortDescription": sarifObject{"text": title}, "fullDescription": sarifObject{"text": why},
		"help":                 sarifObject{"text": strings.TrimSpace(why + " " + f.Advice)},
		"defaultConfiguration": sarifObject{"level": sarifLevel(f.Severity)}, "properties": properties,
	}
}

func sarifResult(f record.Finding, ruleIndex int) sarifObject {
	result := sarifObject{
		"ruleId": f.Rule, "ruleIndex": ruleIndex, "level": sarifLevel(f.Severity),
		"message":             sarifText(cmp.Or(strings.Join(strings.Fields(f.Message+" "+f.Proof+" "+f.Advice), " "), f.Rule)),
		"locations":           []any{sarifLocation(f.File, f.Line, f.Column)},
		"partialFingerprints": sarifObject{"primaryLocationLineHash": f.Fingerprint},
		"properties":          sarifObject{"severity": f.Severity, "evidence": f.Evidence, "job": f.Job},
	}
	if len(f.Flow) > 0 {
		var hops []any
		for _, hop := range append(slices.Clip(f.Flow[:min(len(f.Flow), sarifMaxFlowHops-1)]), record.Hop{File: f.File, Line: f.Line, Name: "used here"}) {
			location := sarifLocation(hop.File, hop.Line, 0)
			location["message"] = sarifText(cmp.Or(hop.Name, "value"))
			hops = append(hops, sarifObject{"location": location, "importance": "essential"})
		}
		result["codeFlows"] = []any{sarifObject{"threadFlows": []any{sarifObject{"locations": hops}}}}
	}
	return result
}

// Brackets in a message would otherwise make a link.
var sarifEscapes = strings.NewReplacer(`[`, `\[`, `]`, `\]`)

func sarifText(text string) sarifObject { return sarifObject{"text": sarifEscapes.Replace(text)} }

func sarifLocation(file string, line, column int) sarifObject {
	return sarifObject{"physicalLocation": sarifObject{
		"artifactLocation": sarifObject{"uri": (&url.URL{Path: file}).String()},
		"region":           sarifObject{"startLine": max(1, line), "startColumn": max(1, column)},
	}}
}

func sarifLevel(severity record.Severity) string {
	return [...]string{"note", "note", "warning", "error", "error"}[severity.Rank()]
}
