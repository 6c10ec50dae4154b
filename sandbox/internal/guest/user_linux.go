package guest

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// useFiles runs work with the user's rights to files. A nil user is the guest's own.
func (u *User) useFiles(work func()) {
	if u != nil {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		// These calls change only this thread, and report no failure.
		_ = unix.Setfsgid(int(u.GID))
		_ = unix.Setfsuid(int(u.UID))
		defer func() {
			_ = unix.Setfsuid(0)
			_ = unix.Setfsgid(0)
		}()
	}
	work()
}

func (u *User) credential() *syscall.Credential {
	if u == nil {
		return nil
	}
	return &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups}
}
