//go:build unix

package transport

import "syscall"

const canWriteDirectly = true

// writeDirectly returns how much of p a non-blocking socket took.
func writeDirectly(fd uintptr, p []byte) int {
	n, _ := syscall.Write(int(fd), p)
	return max(n, 0)
}

// setLowWater sets how many bytes must wait before the socket counts as readable.
// A system that refuses only wakes the poller more often.
func setLowWater(fd uintptr, bytes int) {
	_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes)
}
