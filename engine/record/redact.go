package record

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

// Redacted takes the place of a secret.
const Redacted = "[redacted]"

// Replacing anything shorter would mangle ordinary words.
const minSecretBytes = 8

// credentials match secrets by their shape. Group 1, if any, is kept. None takes
// in a quote, so a line of JSON stays valid.
var credentials = []*regexp.Regexp{
	regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----(?:(?:\s|\\[nr])*[A-Za-z0-9+/=]{16,})*(?:(?:\s|\\[nr]|[A-Za-z0-9+/=]){0,64}-----END [A-Z ]*PRIVATE KEY-----)?`),
	githubToken("ghp_"), githubToken("gho_"), githubToken("ghu_"), githubToken("ghs_"), githubToken("ghr_"),
	regexp.MustCompile(`github_pat_\w{20,}`),
	regexp.MustCompile(`eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}`),
	regexp.MustCompile(`AKIA[0-9A-Z]{16}\b`),
	regexp.MustCompile(`glpat-[\w-]{20,}`),
	regexp.MustCompile(`npm_[A-Za-z0-9]{36}\b`),
	regexp.MustCompile(`(UTHORIZATION: *(?i:basic|bearer|token) +)[\w.+/=-]{8,}`),
	regexp.MustCompile(`(uthorization: *(?i:basic|bearer|token) +)[\w.+/=-]{8,}`),
	regexp.MustCompile(`(://[^\s/:@"\\]*:)[^\s/@"\\$]+(@)`),
}

// githubToken has a pattern for each prefix, since a long literal start is found far faster than "gh".
func githubToken(prefix string) *regexp.Regexp {
	return regexp.MustCompile(prefix + `[A-Za-z0-9_.-]{19,}[A-Za-z0-9_-]`)
}

// Redactor hides credentials of well-known shapes, and any given secrets.
type Redactor struct {
	known atomic.Pointer[strings.Replacer]
}

// NewRedactor returns a redactor that also hides these secrets, as they are and
// as JSON writes them. It ignores those shorter than eight bytes.
func NewRedactor(secrets ...string) *Redactor {
	r := &Redactor{}
	r.SetSecrets(secrets...)
	return r
}

// SetSecrets replaces the given secrets, also while the redactor is in use.
func (r *Redactor) SetSecrets(secrets ...string) {
	// Longest first, so that a secret that begins another does not uncover its end.
	secrets = slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) < minSecretBytes {
			continue
		}
		pairs = append(pairs, secret, Redacted)
		for _, escapeHTML := range []bool{true, false} {
			var quoted strings.Builder
			encoder := json.NewEncoder(&quoted)
			encoder.SetEscapeHTML(escapeHTML)
			_ = encoder.Encode(secret) // a string always encodes
			pairs = append(pairs, strings.TrimSuffix(quoted.String()[1:], "\"\n"), Redacted)
		}
	}
	r.known.Store(strings.NewReplacer(pairs...))
}

// Text returns text without its secrets.
func (r *Redactor) Text(text string) string {
	text = r.known.Load().Replace(text)
	for _, pattern := range credentials {
		// Replacing copies the text even when nothing matches.
		if pattern.MatchString(text) {
			text = pattern.ReplaceAllString(text, "${1}"+Redacted+"${2}")
		}
	}
	return text
}

// Run hides the secrets in every text of a run, in place. Patches and a
// finding's fix are left exact, since they must still apply.
func (r *Redactor) Run(run *Run) {
	if run.Repair != nil {
		defer func(patch string) { run.Repair.Patch = patch }(run.Repair.Patch)
	}
	if run.Hardening != nil {
		defer func(patch string) { run.Hardening.Patch = patch }(run.Hardening.Patch)
	}
	if run.Search != nil {
		defer func(patch string) { run.Search.Patch = patch }(run.Search.Patch)
	}
	r.walk(reflect.ValueOf(run))
}

// walk uses reflection so that a field added later cannot be forgotten.
func (r *Redactor) walk(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		if clean := r.Text(value.String()); clean != value.String() && value.CanSet() {
			value.SetString(clean)
		}
	case reflect.Pointer:
		if value.Type() != reflect.TypeFor[*Fix]() {
			r.walk(value.Elem())
		}
	case reflect.Slice:
		for i := range value.Len() {
			r.walk(value.Index(i))
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if value.Type().Field(i).IsExported() {
				r.walk(value.Field(i))
			}
		}
	}
}
