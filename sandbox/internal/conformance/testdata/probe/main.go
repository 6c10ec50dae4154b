// Command probe does, inside a sandbox, what a shell cannot.
package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

func main() {
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func run(verb string, args []string) error {
	switch verb {
	case "serve":
		return serve(args[0], args[1])
	case "dial":
		return dial(args[0], args[1])
	case "interfaces":
		list, err := net.Interfaces()
		for _, each := range list {
			if each.Flags&net.FlagUp != 0 {
				fmt.Println(each.Name)
			}
		}
		return err
	case "allocate":
		mib, err := strconv.Atoi(args[0])
		memory := make([]byte, mib<<20)
		for i := 0; i < len(memory); i += 4096 {
			memory[i] = 1
		}
		time.Sleep(time.Minute)
		fmt.Println(memory[0])
		return err
	case "spin":
		for end := time.Now().Add(time.Second); time.Now().Before(end); {
		}
		var usage syscall.Rusage
		err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		fmt.Print((usage.Utime.Nano() + usage.Stime.Nano()) / 1e6)
		return err
	case "spawn":
		started := 0
		for ; started < 300 && exec.Command("sleep", "60").Start() == nil; started++ {
		}
		fmt.Print(started)
		return nil
	case "user-namespace":
		child := exec.Command("true")
		child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
		return child.Run()
	case "keyctl":
		// With no filter, an operation that does not exist is "not supported".
		_, _, errno := syscall.Syscall(syscall.SYS_KEYCTL, 9999, 0, 0)
		return errno
	}
	return fmt.Errorf("unknown verb %s", verb)
}

// serve answers each connection with a greeting, and prints for as long as it lives.
func serve(addr, greeting string) error {
	listener, err := net.Listen("tcp", addr)
	for err == nil {
		var conn net.Conn
		conn, err = listener.Accept()
		if err == nil {
			_, err = os.Stdout.Write(make([]byte, 256<<10))
			io.WriteString(conn, greeting)
			conn.Close()
		}
	}
	return err
}

// dial sends its input and prints the answer.
func dial(network, addr string) error {
	conn, err := net.DialTimeout(network, addr, 5*time.Second)
	if err != nil {
		return err
	}
	go func() {
		io.Copy(conn, os.Stdin)
		conn.(interface{ CloseWrite() error }).CloseWrite()
	}()
	_, err = io.Copy(os.Stdout, conn)
	return err
}
