package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/sandbox/egress"
)

func TestOnlyANameBelowNoTopLevelDomainIsUnknownToPublicDNS(t *testing.T) {
	for _, host := range []string{"nowhere.invalid", "a.b.test", "no-such-host", "256.256.256.256", "db.local"} {
		assert.True(t, isUnknownToPublicDNS(host), host)
	}
	for _, host := range []string{"example.com", "a.github.io", "a.co.uk", "a.co.za", "a.com.np", "192.0.2.1", "2001:db8::1", "a b", "", egress.HostLoopback} {
		assert.False(t, isUnknownToPublicDNS(host), host)
	}
}
