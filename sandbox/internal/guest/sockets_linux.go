package guest

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// socket is a TCP connection on loopback, made without package net: see package mux.
type socket struct{ *os.File }

func (s socket) CloseWrite() (err error) {
	raw, rawErr := s.SyscallConn()
	if rawErr == nil {
		rawErr = raw.Control(func(fd uintptr) { err = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
	return errors.Join(rawErr, err)
}

func newSocket(fd int) socket {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // only a matter of speed
	_ = unix.SetNonblock(fd, true)
	return socket{os.NewFile(uintptr(fd), "socket")}
}

func loopback(port int) unix.Sockaddr {
	return &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}
}

func dialLoopback(port int) (Conn, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Connect(fd, loopback(port)); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return newSocket(fd), nil
}

// forward joins each connection to a port of loopback with one that dial makes.
func forward(port int, dial Dialer) error {
	if err := listen(unix.AF_INET, loopback(port), dial); err != nil {
		return fmt.Errorf("listen on port %d: %w", port, err)
	}
	_ = listen(unix.AF_INET6, &unix.SockaddrInet6{Port: port, Addr: [16]byte{15: 1}}, dial) // IPv6 may be off
	return nil
}

func listen(family int, addr unix.Sockaddr, dial Dialer) error {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	listener := newSocket(fd)
	raw, err := listener.SyscallConn()
	if err := errors.Join(err, unix.Bind(fd, addr), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		listener.Close()
		return err
	}
	// Read calls this again each time that the socket is ready, for as long as the guest lives.
	go raw.Read(func(uintptr) bool { //nolint:errcheck // it never returns
		for {
			switch client, _, err := unix.Accept4(fd, unix.SOCK_CLOEXEC); {
			case err == nil:
				go splice(newSocket(client), dial)
			case errors.Is(err, unix.EAGAIN):
				return false
			default:
				time.Sleep(10 * time.Millisecond) // out of descriptors for now
			}
		}
	})
	return nil
}
