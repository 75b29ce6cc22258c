package harness

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithParent leaves no broker behind when a test binary is killed or times out.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// awaitStopped also returns if the child has exited, and leaves collecting it to Process.
func awaitStopped(pid int) {
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
}
