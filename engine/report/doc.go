// Package report writes a run for people and for other programs. It is the
// binary's own and promises no stable API.
package report
