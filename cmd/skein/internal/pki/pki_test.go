package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheCertificateServesBothEndsUnderItsNames(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "tls")
	if err := Init(dir, []string{"*.skein.example", "192.0.2.7"}, time.Hour); err != nil {
		t.Fatal(err)
	}
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile))
	if err != nil {
		t.Fatal(err)
	}
	ca, err := os.ReadFile(filepath.Join(dir, CAFile))
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	for name, valid := range map[string]bool{"localhost": true, "127.0.0.1": true, "a.skein.example": true, "192.0.2.7": true, "other.example": false} {
		for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
			_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, KeyUsages: []x509.ExtKeyUsage{usage}})
			if (err == nil) != valid {
				t.Errorf("verifying %s for usage %v: %v, want valid = %v", name, usage, err, valid)
			}
		}
	}
	for _, secret := range []string{CAKeyFile, KeyFile, GossipKeyFile} {
		if info, err := os.Stat(filepath.Join(dir, secret)); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is missing or readable by others: %v, %v", secret, info, err)
		}
	}
}

func TestInitWritesNothingWhenItRefuses(t *testing.T) {
	dir := t.TempDir()
	if err := Init(dir, []string{"tcp://host:61616"}, time.Hour); err == nil {
		t.Error("a URL was accepted as a host name")
	}
	if err := os.WriteFile(filepath.Join(dir, GossipKeyFile), []byte("in use"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Init(dir, nil, time.Hour); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Init over a gossip key = %v, want ErrExist", err)
	}
	entries, _ := os.ReadDir(dir)
	key, _ := os.ReadFile(filepath.Join(dir, GossipKeyFile))
	if len(entries) != 1 || string(key) != "in use" {
		t.Errorf("the directory has %d files and the key is %q", len(entries), key)
	}
}
