//go:build !linux

package harness

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

func dieWithParent() *syscall.SysProcAttr { return nil }

// awaitStopped asks ps, which fails once the child has exited.
func awaitStopped(pid int) {
	for {
		state, err := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
		if err != nil || strings.ContainsAny(string(state), "TZ") {
			return
		}
	}
}
