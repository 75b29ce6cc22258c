package security

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/adminapi"
)

// authority is a CA, and a certificate for 127.0.0.1 whose subject is CN=skein-node.
type authority struct {
	sslContext        string
	trusting, proving *tls.Config // a client without the certificate, and one with it
}

func newAuthority(t *testing.T) authority {
	t.Helper()
	dir := t.TempDir()
	if result := harness.Run(t, "tls", "init", "--dir", dir, "--host", "127.0.0.1"); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	caFile, certFile, keyFile := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "node.pem"), filepath.Join(dir, "node-key.pem")
	ca, err := os.ReadFile(caFile)
	if err != nil {
		t.Fatal(err)
	}
	own, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return authority{
		sslContext: fmt.Sprintf(`<sslContext keyStore=%q keyFile=%q trustStore=%q/>`, certFile, keyFile, caFile),
		trusting:   &tls.Config{RootCAs: roots},
		proving:    &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{own}},
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTLSOnEveryPort(t *testing.T) {
	ca, stranger := newAuthority(t), newAuthority(t)
	n := harness.NewNode(t, "west")
	stompAddress, wsAddress, mutualAddress := harness.Address(n.StompPort), harness.Address(harness.Port(t)), harness.Address(harness.Port(t))
	n.Connectors = fmt.Sprintf(`<transportConnector uri="ssl://%s"/><transportConnector uri="stomp+ssl://%s"/>
		<transportConnector uri="wss://%s?wantClientAuth=true"/><transportConnector uri="ssl://%s?needClientAuth=true"/>`,
		n.Address(), stompAddress, wsAddress, mutualAddress)
	hash := harness.RunInput(t, "root-secret\n", "config", "hash").Stdout
	write(t, filepath.Join(n.Dir, "users"), "root="+hash)
	write(t, filepath.Join(n.Dir, "subjects"), "till=CN=skein-node")
	write(t, filepath.Join(n.Dir, "groups"), "admins=root,till")
	n.XML = ca.sslContext + `<admin tls="true"/><simpleAuthenticationPlugin usersFile="users" groupsFile="groups" certificateUsersFile="subjects"/>`
	n.Launch()
	harness.Eventually(t, "west is ready over HTTPS", func() bool {
		status, _ := get(t, n, ca.trusting, "", "/readyz")
		return status == http.StatusOK
	})

	byPassword := func(address string) attempt {
		return attempt{address: address, tls: ca.trusting, user: "root", password: "root-secret", send: "queue://A"}
	}
	byCertificate := func(address string) attempt { return attempt{address: address, tls: ca.proving, send: "queue://A"} }
	for protocol, try := range protocols {
		expect(t, protocol+" by password", try(t, byPassword(n.Address())), "")
		expect(t, protocol+" by certificate", try(t, byCertificate(mutualAddress)), "")
	}
	expect(t, "stomp+ssl", overSTOMP(t, byPassword(stompAddress)), "")
	expect(t, "wss by password", overWebSocket(t, byPassword(wsAddress)), "")
	expect(t, "wss by certificate", overWebSocket(t, byCertificate(wsAddress)), "")

	plain, foreign := byPassword(n.Address()), byPassword(mutualAddress)
	plain.tls = nil
	foreign.tls = &tls.Config{RootCAs: ca.trusting.RootCAs, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &stranger.proving.Certificates[0], nil
	}}
	for what, a := range map[string]attempt{"clear text": plain, "no certificate": byPassword(mutualAddress), "another authority's certificate": foreign} {
		if overSTOMP(t, a) == nil {
			t.Errorf("%s got in", what)
		}
	}
	for config, want := range map[*tls.Config]int{ca.trusting: http.StatusUnauthorized, ca.proving: http.StatusOK} {
		if status, body := get(t, n, config, "", adminapi.PathStatus); status != want {
			t.Errorf("the admin port gave %d %s, want %d", status, body, want)
		}
	}

	east := harness.NewNode(t, "east")
	east.XML = ca.sslContext + harness.Connector("static:(ssl://"+mutualAddress+")", "")
	harness.Send(t, harness.Dial(t, east.Start().Address()), "queue://BRIDGED", "over TLS")
	atWest := harness.DialWith(t, client.Options{Addresses: []string{mutualAddress}, TLS: ca.proving})
	if got := harness.Receive(t, harness.Consume(t, atWest, "queue://BRIDGED"), 1); got[0] != "over TLS" {
		t.Errorf("received %q", got)
	}
}

// reload writes the node's file, runs skein config reload, and returns what that printed.
func reload(t *testing.T, n *harness.Node, wantCode int, flags ...string) string {
	t.Helper()
	n.WriteConfig()
	result := harness.Run(t, append([]string{"config", "reload", "--admin", n.Admin()}, flags...)...)
	if result.Code != wantCode {
		t.Fatalf("reload gave %+v, want the code %d", result, wantCode)
	}
	return result.Stdout + result.Stderr
}

func TestReloadAppliesAGoodFileAndSurvivesABadOne(t *testing.T) {
	before, after := newAuthority(t), newAuthority(t)
	n := harness.NewNode(t, "east")
	secure := harness.Address(harness.Port(t))
	n.Connectors = fmt.Sprintf(`<transportConnector uri=%q/><transportConnector uri="ssl://%s"/>`, n.URL(), secure)
	n.XML = before.sslContext + users
	n.Start()
	// A raw socket, because the Go client would hide a dropped connection.
	bystander, err := attempt{address: secure, tls: before.trusting}.dial()
	if err != nil {
		t.Fatal(err)
	}
	defer bystander.Close()
	say := func(frame, want string) {
		t.Helper()
		reply := make([]byte, 4096)
		if _, err := bystander.Write([]byte(frame + "\n\n\x00")); err != nil {
			t.Fatal(err)
		}
		if size, err := bystander.Read(reply); !strings.Contains(string(reply[:size]), want) {
			t.Fatalf("the bystander read %q, %v; want %s", reply[:size], err, want)
		}
	}
	say("CONNECT\nlogin:shop\npasscode:shop-secret", "CONNECTED")
	say("SEND\ndestination:/queue/ORDERS.EU\nreceipt:1", "RECEIPT")

	good := after.sslContext + strings.NewReplacer(`"link"`, `"newcomer"`, `queue="ORDERS.>"`, `queue="ORDERS.US"`).Replace(users) +
		`<compositeQueue name="ORDERS.US"><forwardTo><queue physicalName="FORWARDED"/></forwardTo></compositeQueue>`
	n.XML = good
	n.WriteConfig()
	n.Signal(syscall.SIGHUP)
	harness.Eventually(t, "the reload is logged", func() bool { return strings.Contains(n.Output(), "reloaded the configuration") })
	root := as(t, n, "root")
	forwarded := harness.Consume(t, root, "queue://FORWARDED")
	inForce := func() {
		t.Helper()
		expect(t, "the new user and certificate", overSTOMP(t, attempt{address: secure, tls: after.trusting, user: "newcomer", password: "link-secret"}), "")
		expect(t, "the removed user", overSTOMP(t, attempt{address: n.Address(), user: "link", password: "link-secret"}), wrongLogin)
		say("SEND\ndestination:/queue/ORDERS.US\nreceipt:1", "RECEIPT")
		harness.Receive(t, forwarded, 1)
	}
	inForce()

	for bad, want := range map[string]string{
		`<policyEntry memoryLimt="1mb"/>`: "did you mean memoryLimit?",
		`<compositeQueue name="LOOP"><forwardTo><queue physicalName="BACK"/></forwardTo></compositeQueue>
		 <compositeQueue name="BACK"><forwardTo><queue physicalName="LOOP"/></forwardTo></compositeQueue>`: "LOOP",
	} {
		n.XML = before.sslContext + users + bad
		if said := reload(t, n, 2, "--user", "root", "--password", "root-secret"); !strings.Contains(said, want) {
			t.Errorf("reload said %q, want %q", said, want)
		}
		if checked := harness.Run(t, "config", "check", n.Config()); checked.Code != 1 || !strings.Contains(checked.Stdout+checked.Stderr, want) {
			t.Errorf("check gave %+v, want the code 1 and %q", checked, want)
		}
		inForce()
	}
	say("SEND\ndestination:/queue/ORDERS.EU\nreceipt:1", "lacks the write right")
}
