package record

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Built from parts, so that no scanner takes them for real credentials.
var (
	madeUpToken = "ghs" + "_4242_" + strings.Repeat("aB3", 8) + ".x-y_z"
	madeUpKey   = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + strings.Repeat(strings.Repeat("Ab+/", 16)+"\n", 3) + "Ab==\n-----END RSA PRIVATE KEY-----"
)

func TestRedactorHidesSecretsAndKeepsTheRest(t *testing.T) {
	redactor := NewRedactor("short", "correct horse", `correct horse "<battery>"`)
	for text, want := range map[string]string{
		"token " + madeUpToken + ".":                                "token [redacted].",
		"key " + madeUpKey + " end":                                 "key [redacted] end",
		madeUpKey[:96] + "\nnext line":                              "[redacted]\nnext line",
		"jwt eyJ" + "hbGciOiJSUzI1.eyJpc3MiOiI0MjQy.c2lnbmF0dXJl":   "jwt [redacted]",
		"Authorization: Basic eC1hY2Nlc3M=":                         "Authorization: Basic [redacted]",
		"postgres://app:hunter2@db/app":                             "postgres://app:[redacted]@db/app",
		`say correct horse "<battery>"`:                             "say [redacted]",
		"a short ghs_word at https://example.com:8080/a@b":          "a short ghs_word at https://example.com:8080/a@b",
		"https://user:${TOKEN}@example.com Authorization: token $T": "https://user:${TOKEN}@example.com Authorization: token $T",
	} {
		assert.Equal(t, want, redactor.Text(text))

		line, err := json.Marshal(text)
		require.NoError(t, err)
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(redactor.Text(string(line))), &decoded))
		assert.Equal(t, want, decoded, "in a line of JSON")
	}
}

func TestRedactorReachesEveryTextButThoseThatMustApply(t *testing.T) {
	holding := func(text string) *Run {
		return &Run{
			Findings: []Finding{{Source: text, Flow: []Hop{{Name: text}}, Fix: &Fix{Text: madeUpToken}}},
			Jobs:     []Job{{Log: text, Notes: []string{text}}},
			Repair:   &Repair{Patch: madeUpToken, Red: &Observation{Output: text}},
		}
	}
	run := holding(madeUpToken)
	NewRedactor().Run(run)
	assert.Equal(t, holding(Redacted), run)
}
