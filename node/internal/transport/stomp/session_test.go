package stomp

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/transport"
	wire "github.com/skeinmq/skein/proto/stomp"
)

func TestRefusedLogins(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.connect("client-id:taken", "login:alice", "passcode:sesame")
		for frame, cause := range map[string]string{
			"SEND\ndestination:A\n\n":                    "before CONNECT",
			"CONNECT\naccept-version:9.9\n\n":            "no known version",
			"CONNECT\nheart-beat:soon\n\n":               "heart-beat",
			"CONNECT\nlogin:alice\npasscode:hunter2\n\n": "wrong password",
			"CONNECT\nclient-id:taken\n\n":               broker.ErrInvalidClientID.Error(),
			"CONNECT\n\n" + strings.Repeat("x", 100_000): "the frame is over",
		} {
			c := r.dial(wire.V10)
			c.raw(frame + "\x00")
			if f := c.refused(cause); strings.Contains(string(f.Body), "hunter2") {
				t.Errorf("the password is in %q", f)
			}
		}
	})
}

func TestBadFramesGetAnErrorAndOthersCarryOn(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		r.connector.MaxFrameSize = 1000
		bystander := r.connect().subscribe("s", queue)
		for frame, cause := range map[string]string{
			"SEND\ndestination:A\ncontent-length:1001":         "maxFrameSize",
			"SEND\ndestination:A\nno colon":                    "name:value",
			"SEND\ndestination:/topic/ActiveMQ.Advisory.Queue": "Advisory",
		} {
			c := r.connect()
			c.raw(frame + "\n\n\x00")
			c.refused(cause)
		}
		c := r.connect().subscribe("used", topic)
		c.call("BEGIN", "transaction:open")
		for frame, cause := range map[string]string{
			"JUMP":                                  "unknown command",
			"CONNECT":                               "connected already",
			"SEND":                                  "no destination header",
			"SEND\ndestination:A\nexpires:tomorrow": "expires",
			"SEND\ndestination:A\ntransaction:t":    "BEGIN first",
			"SUBSCRIBE\ndestination:B":              "no id header",
			"SUBSCRIBE\nid:used\ndestination:B":     "in use",
			"SUBSCRIBE\nid:s\ndestination:B\nack:never":                   "auto, client or",
			"SUBSCRIBE\nid:s\ndestination:B\nselector:n = = 1":            "invalid selector",
			"SUBSCRIBE\nid:s\ndestination:B\nactivemq.prefetchSize:0":     "at least 1",
			"SUBSCRIBE\nid:s\ndestination:B\nactivemq.subscriptionName:n": "only a topic",
			"UNSUBSCRIBE\nid:s":       "no subscription",
			"ACK":                     "no id header",
			"BEGIN\ntransaction:open": "begun already",
			"COMMIT\ntransaction:t":   "BEGIN first",
		} {
			c.raw(frame + "\nreceipt:last\n\n\x00")
			if f := c.failed(cause); f.Get("receipt-id") != "last" {
				t.Errorf("the error for %q names the receipt %q", frame, f.Get("receipt-id"))
			}
		}
		c.send(queue, "good")
		bystander.expect("good")
		if got := r.broker.Totals().Connections; got != 2 {
			t.Errorf("the broker has %d connections, want 2", got)
		}
	})
}

func TestPipelinedReceiptsKeepTheirOrderAndAGoodbyeLosesNothing(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		c, frames := r.connect(), ""
		for i := range 100 {
			frames += "SEND\ndestination:" + queue + "\npersistent:" + strconv.FormatBool(i%3 == 0) + "\nreceipt:" + strconv.Itoa(i) + "\n\n\x00"
		}
		c.raw(frames + "DISCONNECT\nreceipt:100\n\n\x00")
		for i := range 101 {
			if got := c.next("RECEIPT").Get("receipt-id"); got != strconv.Itoa(i) {
				t.Fatalf("receipt %d is for %s", i, got)
			}
		}
		r.drain(queue, make([]string, 100)...)
	})
}

// overfill sends more than the queue SMALL holds, and returns the texts.
func (c *client) overfill(headers ...string) (texts []string) {
	for i := range 10 {
		texts = append(texts, strconv.Itoa(i))
		c.write("SEND", texts[i], append(headers, "destination:SMALL")...)
	}
	synctest.Wait()
	return texts
}

func TestASendThatWaitsForSpaceHoldsUpNoOtherReceipt(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		c := r.connect()
		texts := c.overfill("receipt:held")
		confirmed := len(c.frames)
		if confirmed == len(texts) {
			t.Fatal("no send was held")
		}
		for range confirmed {
			c.next("RECEIPT")
		}
		c.send(queue, "elsewhere")
		r.drain("SMALL", texts...)
		for range len(texts) - confirmed {
			c.next("RECEIPT")
		}
	})
}

func TestAGoodbyeIsConfirmedOnlyWhenHeldSendsAreIn(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		c := r.connect()
		texts := c.overfill()
		c.write("DISCONNECT", "", "receipt:bye")
		c.expect()
		r.drain("SMALL", texts...)
		c.next("RECEIPT")
	})
}

func TestADeposedMasterClosesWithoutAReply(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		c := r.connect()
		r.broker.Close()
		c.write("SEND", "", "destination:"+queue, "persistent:true", "receipt:r")
		if f := c.read(); f != nil {
			t.Errorf("the answer is %q, want none", f)
		}
	})
}

func TestLinkStealingEvictsTheHolder(t *testing.T) {
	scenario(t, func(_ *testing.T, r *rig) {
		r.connector.Settings.AllowLinkStealing = true
		old := r.connect("client-id:till")
		r.connect("client-id:till")
		old.refused("")
	})
}

func TestTheBrokerIsNeverSilentForAPeriod(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		socket := r.socket()
		if _, err := io.WriteString(socket, "CONNECT\naccept-version:1.2\nheart-beat:0,900\n\n\x00"); err != nil {
			t.Fatal(err)
		}
		in := bufio.NewReader(socket)
		if connected, err := in.ReadString(0); err != nil || !strings.Contains(connected, "heart-beat:900,0\n") {
			t.Fatalf("got %q, %v", connected, err)
		}
		for range 10 {
			began := time.Now()
			if c, err := in.ReadByte(); c != '\n' || err != nil || time.Since(began) > 900*time.Millisecond {
				t.Fatalf("after %v came %q, %v", time.Since(began), c, err)
			}
		}
	})
}

func TestABeatMayBeOnePeriodLateAndNoMore(t *testing.T) {
	scenario(t, func(t *testing.T, r *rig) {
		c := r.connect("heart-beat:900,0").subscribe("s", queue, "ack:client")
		for i := range 10 {
			time.Sleep(time.Duration(i) * 37 * time.Millisecond) // moves the beats against the checks
			c.raw("\n")
			time.Sleep(1800 * time.Millisecond)
			c.raw("\n")
		}
		c.fill(queue, "order")
		c.expect("order")
		began := time.Now()
		c.refused("no heart-beat")
		if waited := time.Since(began); waited > 2700*time.Millisecond {
			t.Errorf("the client was dropped after %v", waited)
		}
		r.drain(queue, "order")
	})
}

func TestALineThatKeepsMovingIsNeverOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		conn := transport.NewConn(theirs, transport.Connector{})
		defer conn.Close()
		r := newReplies(conn, transport.NewWriter(conn, nil), slog.New(slog.DiscardHandler))
		var slow []*reply
		for i := range 5 {
			slow = append(slow, r.expect(strconv.Itoa(i)))
		}
		r.expect("5").finish(nil)
		for _, p := range slow {
			time.Sleep(overtakeAfter * 7 / 10)
			p.finish(nil)
		}
		reader, f := wire.NewReader(ours, 1000, 10), &wire.Frame{}
		for i := range 6 {
			if err := reader.Read(f); err != nil || f.Get("receipt-id") != strconv.Itoa(i) {
				t.Fatalf("receipt %d is %q, %v", i, f, err)
			}
		}
	})
}
