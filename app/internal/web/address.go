package web

import (
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/pipeproof/pipeproof/config"
)

// IsLoopback reports whether a host, with or without a port, is this machine.
func IsLoopback(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	if host == "localhost" {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}

// checkReachable refuses a loopback address for this server, unless GitHub is on this machine too.
func checkReachable(address, gitHub string) error {
	if IsLoopback(hostOf(address)) && !IsLoopback(hostOf(gitHub)) {
		return badInput("GitHub cannot send webhooks to %s. Give the public address of a proxy or tunnel that leads to this server.", address)
	}
	return nil
}

func hostOf(origin string) string {
	_, host, _ := strings.Cut(origin, "://")
	return host
}

// origin is this server as the browser knows it.
func (c *call) origin() string {
	if origin, err := config.ParseOrigin(c.Header.Get("Origin")); err == nil {
		return origin
	}
	if c.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + c.Host
	}
	return "http://" + c.Host
}

// ownPath returns a path on this site that is safe to send a browser to.
func ownPath(target string) string {
	parsed, err := url.Parse(target)
	if err != nil || !strings.HasPrefix(target, "/") {
		return "/"
	}
	// Browsers read a backslash as a slash, and two slashes as the start of a host.
	mayNameAHost := parsed.Scheme+parsed.Host != "" || strings.HasPrefix(target, "//") || strings.Contains(target, `\`)
	if mayNameAHost {
		return "/"
	}
	return target
}
