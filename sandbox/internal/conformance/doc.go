// Package conformance holds the tests that every sandbox back end must pass.
// They run on bubblewrap as root and as an ordinary user, and on a private
// Docker engine. Everything that they try to reach, they made themselves.
package conformance
