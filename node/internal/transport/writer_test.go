package transport

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
)

func TestFramesThatGatherDuringAWriteLeaveInOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		w := NewWriter(NewConn(ours, Connector{}), nil)
		defer w.Close()
		w.Write([]byte("first"))
		synctest.Wait()
		w.Write([]byte("a"))
		w.EndNow(append(w.Begin(), 'b'))
		w.Write([]byte("c"))
		for _, want := range []string{"first", "abc"} {
			buf := make([]byte, 10)
			if n, _ := theirs.Read(buf); string(buf[:n]) != want {
				t.Errorf("read %q, want %q", buf[:n], want)
			}
		}
	})
}

func TestAPeerThatDoesNotReadHoldsBackDispatchAndTheReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		room := make(chan string, 2)
		w := NewWriter(NewConn(ours, Connector{}), func() { room <- "dispatch" })
		w.Write([]byte{0})
		synctest.Wait()
		if w.Full() {
			t.Fatal("full after one byte")
		}
		w.Write(make([]byte, backlogAt))
		go func() {
			w.AwaitRoom()
			room <- "reader"
		}()
		full := w.Full()
		if synctest.Wait(); !full || len(room) != 0 {
			t.Fatalf("Full is %v and %d were woken; want true and none", full, len(room))
		}
		_, _ = theirs.Read(make([]byte, 1))
		if synctest.Wait(); w.Full() || len(room) != 2 {
			t.Errorf("%d were woken, want both", len(room))
		}
		w.Close() // must give up on the unread rest
		w.Write([]byte("late"))
		if w.Written() != 1 {
			t.Errorf("Written is %d, want 1", w.Written())
		}
	})
}

// Large frames make the direct write stop part-way, and the goroutine take over.
func TestDirectAndQueuedWritesKeepTheirOrderAndCloseDeliversThem(t *testing.T) {
	var want bytes.Buffer // written between Begin and End only
	l, _ := listen(t, Connector{Protocol: Stomp}, Handlers{Stomp: func(conn *Conn) {
		conn.Established()
		w := NewWriter(conn, nil)
		var senders sync.WaitGroup
		for sender, size := range []int{1, 100, 5_000, 1 << 20} {
			senders.Go(func() {
				for i := range 12 {
					frame := bytes.Repeat([]byte{byte(16*sender + i)}, size)
					buf := append(w.Begin(), frame...)
					if want.Write(frame); i%3 == 2 {
						w.End(buf)
					} else {
						w.EndNow(buf)
					}
				}
			})
		}
		senders.Wait()
		_, _ = conn.Read(make([]byte, 1)) // the client has read all but the last frame
		w.Write([]byte("bye"))
		w.Close()
	}})
	client := dial(t, l, "")
	got := make([]byte, 12*(1+100+5_000+1<<20))
	if _, err := io.ReadFull(client, got); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(client, "more than the broker reads")
	last := rest(t, client)
	client.Close()
	l.Close()
	if !bytes.Equal(got, want.Bytes()) || last != "bye" {
		t.Errorf("the stream differs from what was written; it ends with %q", last)
	}
}
