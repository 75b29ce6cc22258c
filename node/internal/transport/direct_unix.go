//go:build unix

package transport

import "syscall"

const canWriteDirectly = true

// writeDirectly returns how much of p a non-blocking socket took.
func writeDirectly(fd uintptr, p []byte) int {
	n, _ := syscall.Write(int(fd), p)
	return max(n, 0)
}
