package membership

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func sign(t *testing.T, template *x509.Certificate, by *authority) *authority {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	if by == nil {
		by = &authority{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, by.cert, key.Public(), by.key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return &authority{cert, key}
}

func newAuthority(t *testing.T) *authority {
	return sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: "CA"}, IsCA: true, BasicConstraintsValid: true}, nil)
}

// issue writes the files of a node that has a certificate from a, and trusts trusted.
func (a *authority) issue(t *testing.T, trusted *authority, usage x509.ExtKeyUsage) TLSFiles {
	leaf, dir := sign(t, &x509.Certificate{Subject: pkix.Name{CommonName: "node"}, ExtKeyUsage: []x509.ExtKeyUsage{usage}}, a), t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(leaf.key)
	must(t, err)
	write := func(name, kind string, der []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return filepath.Join(dir, name)
	}
	return TLSFiles{write("ca", "CERTIFICATE", trusted.cert.Raw), write("cert", "CERTIFICATE", leaf.cert.Raw), write("key", "PRIVATE KEY", key)}
}

func TestRaftConnectionsAreMutuallyAuthenticated(t *testing.T) {
	s := newSite(t)
	ca, other := newAuthority(t), newAuthority(t)
	for _, name := range []string{"a", "b"} {
		n := s.node(name, 2)
		n.options.TLS = ca.issue(t, ca, x509.ExtKeyUsageServerAuth)
		n.start()
	}
	s.write(0, 5)
	n := s.nodes[0]
	n.awaitNumbers(5)

	describe := func(files TLSFiles) error {
		credentials, err := newCredentials(files)
		must(t, err)
		caller := &endpoint{tls: credentials, conns: map[*link]struct{}{}}
		defer caller.close()
		_, _, err = caller.open(t.Context(), n.Address(), request{Op: opDescribe, From: n.asCaller()})
		return err
	}
	eventually(t, "a node of the same CA is answered", func() bool { return describe(ca.issue(t, ca, x509.ExtKeyUsageServerAuth)) == nil })
	for name, files := range map[string]TLSFiles{
		"clear text":               {},
		"a caller from another CA": other.issue(t, ca, x509.ExtKeyUsageServerAuth),
		"a callee from another CA": ca.issue(t, other, x509.ExtKeyUsageServerAuth),
		"a client's certificate":   ca.issue(t, ca, x509.ExtKeyUsageClientAuth),
	} {
		if describe(files) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestRenewedFilesApplyAndBrokenOnesDoNot(t *testing.T) {
	ca := newAuthority(t)
	files, renewed := ca.issue(t, ca, x509.ExtKeyUsageServerAuth), ca.issue(t, ca, x509.ExtKeyUsageServerAuth)
	credentials, err := newCredentials(files)
	must(t, err)
	first := credentials.config().Certificates[0].Leaf
	must(t, os.Rename(renewed.CertFile, files.CertFile))
	if !credentials.config().Certificates[0].Leaf.Equal(first) {
		t.Error("a certificate was used without its key")
	}
	must(t, os.Rename(renewed.KeyFile, files.KeyFile))
	if credentials.config().Certificates[0].Leaf.Equal(first) {
		t.Error("the renewed certificate is not used")
	}
}

func TestBadHandshakesAreErrors(t *testing.T) {
	for input, want := range map[string]string{
		"GET / HTTP/1.1\r\n":             "does not speak",
		frameMagic + "\xff\xff\xff\xff":  "over the limit",
		frameMagic + "\x00\x00\x01\x00{": "unexpected end",
		frameMagic:                       "EOF",
	} {
		if err := readFrame(bytes.NewReader([]byte(input)), new(request)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("readFrame(%q) = %v, want %q", input, err, want)
		}
	}
}
