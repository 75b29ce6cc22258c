package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// Ports lie below the ephemeral range, so no outgoing connection takes one while its node is down.
const (
	lowestPort = 10_000
	portCount  = 2_000
)

// Port reserves a loopback port, for TCP and UDP, against all other tests until this one ends.
func Port(t testing.TB) int {
	t.Helper()
	return Ports(t, 1)
}

// Ports reserves count consecutive ports, and returns the first.
func Ports(t testing.TB, count int) int {
	t.Helper()
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("skein-e2e-ports-%d", os.Getuid()))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for range portCount {
		first := lowestPort + rand.IntN(portCount-count)
		var locks []*os.File
		release := func() {
			for _, lock := range locks {
				_ = lock.Close()
			}
		}
		for port := first; port < first+count; port++ {
			if lock := reserve(dir, port); lock != nil {
				locks = append(locks, lock)
			}
		}
		if len(locks) == count {
			t.Cleanup(release)
			return first
		}
		release()
	}
	t.Fatalf("no %d free ports from %d to %d", count, lowestPort, lowestPort+portCount)
	return 0
}

func reserve(dir string, port int) *os.File {
	lock, err := lockFile(filepath.Join(dir, strconv.Itoa(port)), syscall.LOCK_NB)
	if err != nil {
		return nil
	}
	// A child that is being forked holds copies of this process's sockets until it has
	// called exec, and would keep the port busy after the probes are closed.
	forking.Lock()
	defer forking.Unlock()
	tcp, err := net.Listen("tcp", Address(port))
	if err == nil {
		defer tcp.Close()
		var udp net.PacketConn
		if udp, err = net.ListenPacket("udp", Address(port)); err == nil {
			defer udp.Close()
			return lock
		}
	}
	_ = lock.Close()
	return nil
}

// Address returns the loopback address with that port.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
