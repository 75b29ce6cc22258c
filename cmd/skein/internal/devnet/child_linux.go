package devnet

import "syscall"

// childAttributes keep Ctrl-C for the parent, which stops the nodes itself, and end them if it is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
