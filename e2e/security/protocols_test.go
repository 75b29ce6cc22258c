// Package security tests real processes for TLS, logins, rights, limits and reloads.
package security

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/openwire"
	"github.com/skeinmq/skein/proto/stomp"
)

// attempt is one connection's worth of work: a login, then at most one request.
type attempt struct {
	address        string
	tls            *tls.Config
	user, password string
	send, consume  string // a destination, as queue://A or topic://A
	selector       string
}

// protocols make the same attempt each in its own way, and return the broker's refusal.
var protocols = map[string]func(*testing.T, attempt) error{"OpenWire": overOpenWire, "STOMP": overSTOMP, "gRPC": overGRPC}

func (a attempt) dial() (conn net.Conn, err error) {
	if a.tls != nil {
		conn, err = tls.Dial("tcp", a.address, a.tls)
	} else {
		conn, err = net.Dial("tcp", a.address)
	}
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(harness.Patience))
}

func overGRPC(t *testing.T, a attempt) error {
	ctx := harness.Context(t)
	c, err := client.Dial(ctx, client.Options{Addresses: []string{a.address}, User: a.user, Password: a.password, TLS: a.tls})
	if err != nil {
		return err
	}
	defer c.Close()
	if a.send != "" {
		return c.Send(ctx, client.Destination(a.send), client.Message{Body: "hello"})
	}
	if a.consume != "" {
		_, err = c.Consume(ctx, client.Destination(a.consume), client.ConsumeOptions{Selector: a.selector})
	}
	return err
}

func overSTOMP(_ *testing.T, a attempt) error {
	conn, err := a.dial()
	if err != nil {
		return err
	}
	return speakSTOMP(conn, a)
}

func overWebSocket(t *testing.T, a attempt) error {
	ctx := harness.Context(t)
	socket, _, err := websocket.Dial(ctx, "wss://"+a.address, &websocket.DialOptions{
		Subprotocols: []string{"v12.stomp"}, HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: a.tls}},
	})
	if err != nil {
		return err
	}
	return speakSTOMP(websocket.NetConn(ctx, socket, websocket.MessageText), a)
}

func speakSTOMP(conn net.Conn, a attempt) error {
	defer conn.Close()
	path := strings.NewReplacer("queue://", "/queue/", "topic://", "/topic/").Replace
	frames := []string{fmt.Sprintf("CONNECT\naccept-version:1.2\nhost:x\nlogin:%s\npasscode:%s\n\n\x00", a.user, a.password)}
	if a.send != "" {
		frames = append(frames, fmt.Sprintf("SEND\ndestination:%s\nreceipt:1\n\nhello\x00", path(a.send)))
	}
	if a.consume != "" {
		frames = append(frames, fmt.Sprintf("SUBSCRIBE\nid:1\nack:client\ndestination:%s\nselector:%s\nreceipt:1\n\n\x00", path(a.consume), a.selector))
	}
	reader := stomp.NewReader(conn, 1<<20, 100)
	for _, frame := range frames {
		if _, err := conn.Write([]byte(frame)); err != nil {
			return err
		}
		for reply := (stomp.Frame{}); reply.Command != "CONNECTED" && reply.Command != "RECEIPT"; {
			if err := reader.Read(&reply); err != nil {
				return err
			}
			if reply.Command == "ERROR" {
				return fmt.Errorf("%s %s", reply.Get("message"), reply.Body)
			}
		}
	}
	return nil
}

func overOpenWire(t *testing.T, a attempt) error {
	conn, err := a.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	encoder, decoder, ours := &openwire.Encoder{}, openwire.NewDecoder(conn), openwire.Offer(1<<20)
	if _, err := conn.Write(encoder.Append(nil, ours)); err != nil {
		return err
	}
	theirs, err := decoder.Opening()
	if err != nil {
		return err
	}
	format, _, err := openwire.Negotiate(ours, theirs)
	if err != nil {
		return err
	}
	encoder.SetFormat(format)
	decoder.SetFormat(format)
	for i, command := range openWireCommands(t, a) {
		*command.Head() = openwire.Header{CommandID: int32(i + 1), ResponseRequired: true}
		if _, err := conn.Write(encoder.Append(nil, command)); err != nil {
			return err
		}
		for answered := false; !answered; {
			reply, err := decoder.Next()
			if err != nil {
				return err
			}
			if refusal, ok := reply.(*openwire.ExceptionResponse); ok {
				return refusal.Exception
			}
			_, answered = reply.(*openwire.Response)
		}
	}
	return nil
}

func openWireCommands(t *testing.T, a attempt) []openwire.Command {
	id := "ID:" + rand.Text()
	commands := []openwire.Command{
		&openwire.ConnectionInfo{ConnectionInfo: message.ConnectionInfo{ID: id, ClientID: id, UserName: a.user}, Password: a.password},
	}
	if a.send+a.consume == "" {
		return commands
	}
	d, err := message.ParseDestination(a.send+a.consume, message.Queue)
	if err != nil {
		t.Fatal(err)
	}
	if a.consume != "" {
		return append(commands, &openwire.ConsumerInfo{ConsumerInfo: message.ConsumerInfo{
			ID: message.ConsumerID{Connection: id, Session: 1, Value: 1}, Destination: d, Selector: a.selector,
		}})
	}
	producer := message.ProducerID{Connection: id, Session: 1, Value: 1}
	m := openwire.NewMessage(&message.Message{ID: message.ID{Producer: producer, Sequence: 1}, Destination: d})
	return append(commands, &openwire.ProducerInfo{ProducerInfo: message.ProducerInfo{ID: producer}}, &m)
}

// expect holds an outcome to want: empty for success, or else a part of the refusal.
func expect(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}
