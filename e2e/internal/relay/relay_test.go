package relay

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// connect returns both ends of a connection through a new relay.
func connect(t *testing.T) (r *Relay, dialler, target net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	r = New(t, listener.Addr().String())
	if dialler, err = net.Dial("tcp", r.Address()); err != nil {
		t.Fatal(err)
	}
	if target, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = dialler.Close(), target.Close() })
	say(t, dialler, "hello")
	hear(t, target, "hello")
	return r, dialler, target
}

func say(t *testing.T, c net.Conn, text string) {
	t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		t.Fatal(err)
	}
}

func read(c net.Conn, size int, patience time.Duration) (string, error) {
	buf := make([]byte, size)
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	n, err := io.ReadFull(c, buf)
	return string(buf[:n]), err
}

func hear(t *testing.T, c net.Conn, want string) {
	t.Helper()
	if got, err := read(c, len(want), time.Minute); got != want {
		t.Fatalf("read %q (%v), want %q", got, err, want)
	}
}

func TestHoldStallsOneWayAndResumes(t *testing.T) {
	r, dialler, target := connect(t)
	r.Set(Fault{Hold: ToTarget})
	say(t, dialler, "held")
	say(t, target, "back")
	hear(t, dialler, "back")
	if got, err := read(target, 1, 50*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %q (%v) through a held direction", got, err)
	}
	r.Heal()
	hear(t, target, "held")
}

func TestFilterSparesOtherConnections(t *testing.T) {
	r, dialler, target := connect(t)
	r.Set(Fault{Drop: Both, Only: func(opening []byte) bool { return string(opening[:5]) != "hello" }})
	say(t, dialler, "through")
	hear(t, target, "through")
}

func TestCutCloses(t *testing.T) {
	r, dialler, _ := connect(t)
	r.Cut()
	if got, err := read(dialler, 1, time.Minute); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %q (%v) after a cut", got, err)
	}
}

func TestDelayKeepsOrderAndDeliversAllBeforeTheEnd(t *testing.T) {
	const delay = 20 * time.Millisecond
	r, dialler, target := connect(t)
	r.Set(Fault{Delay: delay})
	began := time.Now()
	say(t, dialler, "one ")
	say(t, dialler, "two")
	_ = dialler.Close()
	hear(t, target, "one two")
	if took := time.Since(began); took < delay {
		t.Fatalf("arrived after %s, want at least %s", took, delay)
	}
}
