// Package userns finds the host's user ids that stand for the users of a whole
// machine, and runs this program in a user namespace where it may act for them.
//
// In that namespace the caller is root, and a machine's users follow from [FirstID].
package userns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/moby/sys/user"
)

const (
	// Size is how many users and groups a machine has.
	Size = 65536
	// FirstID is a machine's root, as the namespace that [Start] makes numbers it.
	FirstID = 1
	// rootsFirstID is used when root has no subordinate ids. It lies above the
	// ranges that useradd and systemd hand out.
	rootsFirstID = 0x7000_0000
)

// Range holds the host's ids for a machine's root. Its other users follow on.
type Range struct{ UID, GID int }

// Find returns this user's range. The error says how to get one.
func Find() (Range, error) {
	uids, uidErr := user.CurrentUserSubUIDs()
	gids, gidErr := user.CurrentUserSubGIDs()
	found := Range{UID: firstLargeEnough(uids), GID: firstLargeEnough(gids)}
	listed := errors.Join(uidErr, gidErr) == nil && found.UID != 0 && found.GID != 0
	isRoot := os.Geteuid() == 0
	switch {
	case !listed && isRoot && namespaceHas(rootsFirstID):
		return Range{UID: rootsFirstID, GID: rootsFirstID}, nil
	case !listed:
		return Range{}, fmt.Errorf("this user has no %d subordinate ids in /etc/subuid and /etc/subgid; "+
			"run `sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 $USER`, with a range that is free", Size)
	case isRoot:
		return found, nil
	}
	if _, err := exec.LookPath("newuidmap"); err != nil {
		return Range{}, errors.New("newuidmap is not installed; run `sudo apt-get install uidmap`")
	}
	return found, nil
}

func firstLargeEnough(ranges []user.SubID) int {
	for _, r := range ranges {
		if r.Count >= Size {
			return int(r.SubID)
		}
	}
	return 0
}

// namespaceHas reports whether a range exists here. The root of a rootless container has few ids.
func namespaceHas(first int64) bool {
	ranges, _ := user.CurrentProcessUIDMap()
	for _, r := range ranges {
		if r.ID <= first && first+Size <= r.ID+r.Count {
			return true
		}
	}
	return false
}
