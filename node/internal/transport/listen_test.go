package transport

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
)

const patience = 60 * time.Second

type logLines struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logLines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logLines) contain(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

func listen(t *testing.T, connector Connector, handlers Handlers) (*Listeners, *logLines) {
	t.Helper()
	connector.Address = "127.0.0.1:0"
	log := &logLines{}
	l, err := Listen([]Connector{connector}, handlers, slog.New(slog.NewTextHandler(log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l, log
}

func dial(t *testing.T, l *Listeners, greeting string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", l.Addrs()[0].String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, greeting) // a refused connection may be closed already
	return conn
}

// rest returns what arrives until the broker closes the connection.
func rest(t *testing.T, conn net.Conn) string {
	t.Helper()
	got, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection stayed open after %q", got)
	}
	return string(got)
}

// named answers with its name and the first four bytes that it reads.
func named(name string) Handler {
	return func(conn *Conn) {
		head := make([]byte, 4)
		_, _ = io.ReadFull(conn, head)
		_, _ = conn.Write(append([]byte(name+":"), head...))
	}
}

func TestOnePortTellsProtocolsApartAndExplainsTheRest(t *testing.T) {
	l, log := listen(t, Connector{}, Handlers{OpenWire: named("openwire"), Stomp: named("stomp"), GRPC: named("grpc")})
	for greeting, want := range map[string]string{"\x00\x00\x01\x02": "openwire", "CONN": "stomp", "\nSTO": "stomp", "ACK\n": "stomp", "PRI ": "grpc"} {
		if got := rest(t, dial(t, l, greeting)); got != want+":"+greeting {
			t.Errorf("%q was answered with %q, want %s", greeting, got, want)
		}
	}
	for greeting, want := range map[string]string{"GET ": "speaks HTTP", "AMQP": "speaks AMQP", "\x10": "speaks MQTT", "\x16": "speaks TLS", "\xfe": "0xfe"} {
		if got := rest(t, dial(t, l, greeting)); got != "" || !log.contain(want) {
			t.Errorf("%q was answered with %q; want a closed socket and %q in the log", greeting, got, want)
		}
	}
}

func TestOneByteStillWakesAReaderThatHasGathered(t *testing.T) {
	l, _ := listen(t, Connector{Protocol: Stomp}, Handlers{Stomp: func(conn *Conn) {
		conn.Established()
		conn.Gather(time.Millisecond)
		_, _ = io.WriteString(conn, "?")
		_, _ = io.CopyN(conn, conn, 1)
	}})
	client := dial(t, l, "")
	_, _ = io.CopyN(client, client, 1)
	if got := rest(t, client); got != "?" {
		t.Errorf("the echo was %q", got)
	}
}

func TestASilentClientIsClosedAfterTheHandshakeTime(t *testing.T) {
	l, log := listen(t, Connector{HandshakeTimeout: 20 * time.Millisecond}, Handlers{})
	rest(t, dial(t, l, ""))
	if !log.contain("did not finish its handshake") {
		t.Error("the log does not say why")
	}
}

func TestTheConnectionLimitRefusesUntilAPlaceIsFree(t *testing.T) {
	l, log := listen(t, Connector{Protocol: Stomp, MaxConnections: 1}, Handlers{Stomp: func(conn *Conn) {
		_, _ = io.WriteString(conn, "!")
		_, _ = io.Copy(io.Discard, conn)
	}})
	admitted := func(conn net.Conn) bool {
		_, err := conn.Read(make([]byte, 1))
		return err == nil
	}
	first := dial(t, l, "")
	if !admitted(first) || admitted(dial(t, l, "")) || !log.contain("maximumConnections") {
		t.Fatal("want the first admitted, and the second refused with the setting's name in the log")
	}
	first.Close()
	for deadline := time.Now().Add(patience); !admitted(dial(t, l, "")); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the place was never freed")
		}
	}
}

func TestAPortInUseNamesTheConnector(t *testing.T) {
	l, _ := listen(t, Connector{}, Handlers{})
	_, err := Listen([]Connector{{Address: "127.0.0.1:0"}, {Name: "second", Address: l.Addrs()[0].String()}}, Handlers{}, slog.Default())
	if err == nil || !strings.Contains(err.Error(), `"second"`) || !strings.Contains(err.Error(), "change the connector's uri") {
		t.Errorf("got %v", err)
	}
}

func TestCloseEndsHandedOffConnections(t *testing.T) {
	handoff := NewHandoff()
	l, _ := listen(t, Connector{}, Handlers{GRPC: handoff.Serve})
	client := dial(t, l, "PRI ")
	server, err := handoff.Accept()
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
	if got := rest(t, server) + "|" + rest(t, client); got != "PRI |" {
		t.Errorf("the two ends read %q", got)
	}
	handoff.Close()
	if _, err := handoff.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept after Close: %v", err)
	}
}

// selfSigned returns settings that serve both ends of a mutual TLS connection.
func selfSigned(t *testing.T) *tls.Config {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "shop"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	leaf, _ := x509.ParseCertificate(der)
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert, ServerName: "127.0.0.1"}
}

func TestTLSComesBeforeDetectionAndYieldsTheClientsCertificate(t *testing.T) {
	secure := selfSigned(t)
	reloadable := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return secure, nil }}
	l, log := listen(t, Connector{TLS: reloadable}, Handlers{GRPC: func(conn *Conn) {
		named(conn.PeerCertificate().Subject.CommonName + " " + conn.TLS.NegotiatedProtocol)(conn)
	}})
	asGRPC := secure.Clone()
	asGRPC.NextProtos = []string{"h2"}
	client := tls.Client(dial(t, l, ""), asGRPC)
	_, _ = io.WriteString(client, "PRI ")
	if got := rest(t, client); got != "shop h2:PRI " || !strings.HasPrefix(l.URLs()[0], "ssl://127.0.0.1:") {
		t.Errorf("got %q at %s", got, l.URLs()[0])
	}
	if rest(t, dial(t, l, "CONNECT\n\n")); !log.contain("TLS handshake") {
		t.Error("the log does not say why a plain client was closed")
	}
}

func TestWebSocketMessagesAreAStreamInAndFramesOut(t *testing.T) {
	l, _ := listen(t, Connector{Protocol: StompWebSocket}, Handlers{Stomp: func(conn *Conn) {
		w := NewWriter(conn, nil)
		defer w.Close()
		both := make([]byte, 4)
		_, _ = io.ReadFull(conn, both)
		w.Write(both)
		w.Write([]byte{0xff})
	}})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	from := func(origin string) *websocket.DialOptions {
		return &websocket.DialOptions{Subprotocols: []string{"v12.stomp"}, HTTPHeader: http.Header{"Origin": {origin}}}
	}
	if _, response, err := websocket.Dial(ctx, l.URLs()[0], from("https://elsewhere.example")); err == nil || response.StatusCode != http.StatusForbidden {
		t.Fatalf("a foreign page on a loopback port: %v", err)
	}
	client, _, err := websocket.Dial(ctx, l.URLs()[0], from("http://localhost:3000"))
	if err != nil || client.Subprotocol() != "v12.stomp" {
		t.Fatal(err)
	}
	defer func() { _ = client.CloseNow() }()
	_ = client.Write(ctx, websocket.MessageText, []byte("ab"))
	_ = client.Write(ctx, websocket.MessageBinary, []byte("cd"))
	for _, want := range []struct {
		kind websocket.MessageType
		text string
	}{{websocket.MessageText, "abcd"}, {websocket.MessageBinary, "\xff"}} {
		if kind, got, err := client.Read(ctx); err != nil || kind != want.kind || string(got) != want.text {
			t.Fatalf("got %v %q, %v; want %v", kind, got, err, want)
		}
	}
	if _, _, err := client.Read(ctx); websocket.CloseStatus(err) != websocket.StatusNormalClosure {
		t.Errorf("the end was %v, want a normal closure", err)
	}
}
