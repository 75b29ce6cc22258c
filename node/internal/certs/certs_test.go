package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/skeinmq/skein/node/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type identity struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// issue makes a certificate for name, or an authority if there is no issuer.
func issue(name string, issuer *identity) *identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &identity{template, key}
	}
	return &identity{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, issuer.cert, &key.PublicKey, issuer.key)))), key}
}

func (i *identity) certPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.cert.Raw})
}

func (i *identity) keyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(i.key))})
}

func file(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "store")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func pemContext(t *testing.T, own, trusted *identity) *config.SSLContext {
	return &config.SSLContext{KeyStore: file(t, append(own.keyPEM(), own.certPEM()...)), TrustStore: file(t, trusted.certPEM())}
}

// handshake returns the server's name as the client saw it.
func handshake(t *testing.T, server, client *tls.Config) (string, error) {
	t.Helper()
	listener := must(tls.Listen("tcp", "127.0.0.1:0", server))
	defer listener.Close()
	served := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			defer conn.Close()
			err = conn.(*tls.Conn).Handshake()
		}
		served <- err
	}()
	conn := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	defer conn.Close()
	if err := errors.Join(conn.Handshake(), <-served); err != nil {
		return "", err
	}
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName, nil
}

var east = config.Endpoint{Addr: "east:61617", VerifyHostName: true}

func TestEveryFormatServesMutualTLS(t *testing.T) {
	ca := issue("ca", nil)
	own := issue("east", ca)
	p12 := file(t, must(pkcs12.Modern.Encode(own.key, own.cert, []*x509.Certificate{ca.cert}, "pw")))
	trust := file(t, must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{ca.cert}, "pw2")))
	for name, c := range map[string]*config.SSLContext{
		"one PEM":  pemContext(t, own, ca),
		"two PEMs": {KeyStore: file(t, own.certPEM()), KeyFile: file(t, own.keyPEM()), TrustStore: file(t, ca.certPEM())},
		"PKCS#12":  {KeyStore: p12, KeyStorePassword: "pw", TrustStore: trust, TrustStorePassword: "pw2"},
	} {
		s := must(New(c))
		if _, err := handshake(t, s.Server(config.Listener{NeedClientAuth: true}), s.Client(east)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWhoIsRefused(t *testing.T) {
	ca, other := issue("ca", nil), issue("other", nil)
	server := must(New(pemContext(t, issue("east", ca), ca)))
	bare := must(New(&config.SSLContext{TrustStore: file(t, ca.certPEM())}))
	foreign, distrustful := must(New(pemContext(t, issue("west", other), ca))), must(New(pemContext(t, issue("west", ca), other)))
	need, want := config.Listener{NeedClientAuth: true}, config.Listener{WantClientAuth: true}
	for _, tc := range []struct {
		name     string
		listener config.Listener
		client   *tls.Config
		admitted bool
	}{
		{"no certificate, one wanted", want, bare.Client(east), true},
		{"no certificate, one needed", need, bare.Client(east), false},
		{"a foreign certificate, one wanted", want, foreign.Client(east), false},
		{"another host name", want, bare.Client(config.Endpoint{Addr: "north:1", VerifyHostName: true}), false},
		{"another host name, unverified", want, bare.Client(config.Endpoint{Addr: "north:1"}), true},
		{"an untrusted server, name unverified", want, distrustful.Client(config.Endpoint{Addr: "east:1"}), false},
		{"the system's authorities", want, must(New(nil)).Client(east), false},
	} {
		if _, err := handshake(t, server.Server(tc.listener), tc.client); (err == nil) != tc.admitted {
			t.Errorf("%s: %v; want admitted = %v", tc.name, err, tc.admitted)
		}
	}
}

func TestConfigurationsFollowAReload(t *testing.T) {
	oldCA, newCA := issue("ca", nil), issue("ca-2", nil)
	s := must(New(pemContext(t, issue("old", oldCA), oldCA)))
	server, client := s.Server(config.Listener{NeedClientAuth: true}), s.Client(config.Endpoint{Addr: "east:1"})
	commit := must(s.Prepare(pemContext(t, issue("new", newCA), newCA)))
	for _, want := range []string{"old", "new"} {
		if got, err := handshake(t, server, client); got != want {
			t.Errorf("served %q (%v), want %q", got, err, want)
		}
		commit()
	}
}

func TestBadFilesNameTheRemedy(t *testing.T) {
	ca := issue("ca", nil)
	own := issue("east", ca)
	for want, c := range map[string]*config.SSLContext{
		"keytool -importkeystore":  {KeyStore: file(t, []byte("\xfe\xed\xfe\xed\x00\x00\x00\x02"))},
		"correct keyStorePassword": {KeyStore: file(t, must(pkcs12.Modern.Encode(own.key, own.cert, nil, "pw"))), KeyStorePassword: "hunter2"},
		"neither PEM nor":          {KeyStore: file(t, []byte("hello"))},
		"or in keyFile":            {KeyStore: file(t, own.certPEM())},
		"does not match":           {KeyStore: file(t, own.certPEM()), KeyFile: file(t, ca.keyPEM())},
		"is encrypted":             {KeyStore: file(t, []byte("-----BEGIN ENCRYPTED PRIVATE KEY-----"))},
		"holds no certificate":     {TrustStore: file(t, own.keyPEM())},
	} {
		if _, err := New(c); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAKeyStoreAsTrustStoreDoesNotTrustItsIssuerUnasked(t *testing.T) {
	ca := issue("ca", nil)
	own, client := issue("east", ca), must(New(pemContext(t, issue("west", ca), ca)))
	for imported, others := range map[bool][]*x509.Certificate{false: {ca.cert}, true: {ca.cert, ca.cert}} {
		p12 := file(t, must(pkcs12.Modern.Encode(own.key, own.cert, others, "pw")))
		server := must(New(&config.SSLContext{KeyStore: p12, KeyStorePassword: "pw", TrustStore: p12, TrustStorePassword: "pw"}))
		if _, err := handshake(t, server.Server(config.Listener{NeedClientAuth: true}), client.Client(east)); (err == nil) != imported {
			t.Errorf("with the authority imported = %v: %v", imported, err)
		}
	}
}
