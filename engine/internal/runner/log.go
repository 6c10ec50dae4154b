package runner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

// A step's log keeps its start and its end, where the cause of a failure usually is.
const (
	logHead = 256 << 10
	logTail = 1 << 20
)

// A stepLog collects lines in the form of GitHub's raw logs.
type stepLog struct {
	mask func(string) string
	// live, when set, is told each line as it comes.
	live      func(string)
	head      strings.Builder
	tail      []string
	tailBytes int
	dropped   int
}

func newStepLog(mask func(string) string) *stepLog { return &stepLog{mask: mask} }

func (l *stepLog) line(text string) {
	stamp := time.Now().UTC().Format("2006-01-02T15:04:05.0000000Z ")
	for line := range strings.SplitSeq(l.mask(text), "\n") {
		if l.live != nil {
			l.live(line)
		}
		line = stamp + strings.ToValidUTF8(line, "\uFFFD") + "\n"
		if l.head.Len() < logHead {
			l.head.WriteString(line)
			continue
		}
		l.tail, l.tailBytes = append(l.tail, line), l.tailBytes+len(line)
		for l.tailBytes > logTail && len(l.tail) > 1 {
			l.tail, l.tailBytes, l.dropped = l.tail[1:], l.tailBytes-len(l.tail[0]), l.dropped+1
		}
	}
}

// header writes the folded group that opens a step.
func (l *stepLog) header(title string, details ...string) {
	l.line("##[group]Run " + title)
	for _, detail := range details {
		if detail != "" {
			l.line(detail)
		}
	}
	l.line("##[endgroup]")
}

func (l *stepLog) String() string {
	gap := ""
	if l.dropped > 0 {
		gap = fmt.Sprintf("[%d lines left out]\n", l.dropped)
	}
	return l.head.String() + gap + strings.Join(l.tail, "")
}

var placeholder = lazy.Regexp(running.SecretPrefix + `(\w+)`)

// addMask keeps to one pass over each line, so that a mask cannot feed on the stars of another.
func (j *jobRun) addMask(secret string) {
	if secret != "" && len(j.masks) < 2*maxEntries && len(secret) < 4<<10 {
		j.masks = append(j.masks, secret, "***")
		j.masker = strings.NewReplacer(j.masks...)
	}
}

// mask hides secrets and what steps asked to have masked.
func (j *jobRun) mask(text string) string {
	if j.masker != nil {
		text = j.masker.Replace(text)
	}
	if strings.Contains(text, running.SecretPrefix) {
		text = placeholder().ReplaceAllString(text, "***")
	}
	return text
}

// noteSecrets remembers the secrets in a value that the current step was given.
func (j *jobRun) noteSecrets(variable, value string) {
	for _, match := range placeholder().FindAllStringSubmatch(value, -1) {
		for _, name := range []string{match[1], variable} {
			if name != "" && !slices.Contains(j.current.secrets, name) {
				j.current.secrets = append(j.current.secrets, name)
			}
		}
	}
}
