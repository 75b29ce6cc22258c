// Package pki makes the secrets of a first cluster. It is not offered to users.
//
// It never overwrites a file: a new CA or gossip key would lock out every node
// that has the old one.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The files that [Init] writes.
const (
	CAFile        = "ca.pem"
	CAKeyFile     = "ca-key.pem"
	CertFile      = "node.pem"
	KeyFile       = "node-key.pem"
	GossipKeyFile = "gossip.key"
)

// clockSkew is how far back a certificate is dated, for nodes whose clocks lag.
const clockSkew = time.Hour

type file struct {
	name string
	data []byte
	mode fs.FileMode
}

// Init writes a CA, one certificate for all nodes, and a gossip key into dir.
// The certificate names hosts and loopback, so it can serve client ports too.
func Init(dir string, hosts []string, validity time.Duration) error {
	for _, host := range hosts {
		if net.ParseIP(host) == nil && (host == "" || strings.ContainsFunc(host, notInHostName)) {
			return fmt.Errorf("%q is neither a host name nor an IP address; give it without a scheme or a port", host)
		}
	}
	files, err := generate(hosts, validity)
	if err != nil {
		return err
	}
	for _, f := range files {
		if _, err := os.Lstat(filepath.Join(dir, f.name)); err == nil {
			return fmt.Errorf("%s: %w, and replacing it would lock out the nodes that use it; choose another --dir",
				filepath.Join(dir, f.name), fs.ErrExist)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for i, f := range files {
		if err := f.create(dir); err != nil {
			for _, written := range files[:i] {
				err = errors.Join(err, os.Remove(filepath.Join(dir, written.name)))
			}
			return err
		}
	}
	return nil
}

func notInHostName(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.*", r)
}

func (f file) create(dir string) error {
	out, err := os.OpenFile(filepath.Join(dir, f.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
	if err != nil {
		return err
	}
	_, err = out.Write(f.data)
	if err = errors.Join(err, out.Sync(), out.Close()); err != nil {
		return errors.Join(err, os.Remove(out.Name()))
	}
	return nil
}

func generate(hosts []string, validity time.Duration) ([]file, error) {
	from, until := time.Now().Add(-clockSkew), time.Now().Add(validity)
	ca, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Skein cluster CA " + rand.Text()[:8]}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "skein-node"}, NotBefore: from, NotAfter: until, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	names := append([]string{"localhost", "127.0.0.1", "::1"}, hosts...)
	slices.Sort(names)
	for _, host := range slices.Compact(names) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	node, err := issue(template, ca)
	if err != nil {
		return nil, err
	}
	gossipKey := make([]byte, 32)
	_, _ = rand.Read(gossipKey) // documented never to fail
	return []file{
		{CAFile, ca.certPEM, 0o644}, {CAKeyFile, ca.keyPEM, 0o600},
		{CertFile, node.certPEM, 0o644}, {KeyFile, node.keyPEM, 0o600},
		{GossipKeyFile, []byte(base64.StdEncoding.EncodeToString(gossipKey) + "\n"), 0o600},
	}, nil
}

type issued struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue signs template with issuer, or with its own new key if issuer is nil.
func issue(template *x509.Certificate, issuer *issued) (*issued, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &issued{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return &issued{
		cert: cert, key: key,
		certPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		keyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, nil
}
