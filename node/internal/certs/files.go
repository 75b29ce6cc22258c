package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/skeinmq/skein/node/config"
)

// readStore reads a file, and refuses Java's own formats with the command that converts them.
func readStore(name, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for format, magic := range map[string]string{"JKS": "\xfe\xed\xfe\xed", "JCEKS": "\xce\xce\xce\xce"} {
		if bytes.HasPrefix(data, []byte(magic)) {
			return nil, fmt.Errorf("%s %s is a %s store; convert it, and name the new file: "+
				"keytool -importkeystore -srckeystore %q -srcstoretype %s -destkeystore %q -deststoretype PKCS12",
				name, path, format, path, format, path+".p12")
		}
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), nil
}

func isPEM(data []byte) bool { return bytes.Contains(data, []byte("-----BEGIN ")) }

func pkcs12Error(name, path string, err error) error {
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return fmt.Errorf("%s %s: the password is wrong; correct %sPassword", name, path, name)
	}
	return fmt.Errorf("%s %s is neither PEM nor a PKCS#12 store that Skein can read (%w); "+
		"export it with: openssl pkcs12 -in %q -nodes -out %q", name, path, err, path, strings.TrimSuffix(path, filepath.Ext(path))+".pem")
}

func readKeyStore(c *config.SSLContext) (tls.Certificate, error) {
	chain, err := readStore("keyStore", c.KeyStore)
	if err != nil {
		return tls.Certificate{}, err
	}
	key := chain
	if !isPEM(chain) {
		if chain, err = pkcs12ToPEM(chain, string(c.KeyStorePassword)); err != nil {
			return tls.Certificate{}, pkcs12Error("keyStore", c.KeyStore, err)
		}
		key = chain
	} else if c.KeyFile != "" {
		if key, err = readStore("keyFile", c.KeyFile); err != nil {
			return tls.Certificate{}, err
		}
	}
	if bytes.Contains(key, []byte("BEGIN ENCRYPTED")) || bytes.Contains(key, []byte("Proc-Type: 4,ENCRYPTED")) {
		return tls.Certificate{}, fmt.Errorf("keyStore %s: its PEM key is encrypted; decrypt it with `openssl pkey`, or use PKCS#12", c.KeyStore)
	}
	own, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return own, fmt.Errorf("keyStore %s: %w; it needs the broker's certificate first, and its key in the same file or in keyFile", c.KeyStore, err)
	}
	return own, nil
}

// pkcs12ToPEM lets both formats share the check that key and certificate belong together.
func pkcs12ToPEM(data []byte, password string) ([]byte, error) {
	key, leaf, issuers, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	out := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	for _, c := range append([]*x509.Certificate{leaf}, issuers...) {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	return out, nil
}

func readTrustStore(path, password string) (*x509.CertPool, error) {
	data, err := readStore("trustStore", path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if isPEM(data) {
		pool.AppendCertsFromPEM(data)
	} else {
		trusted, err := pkcs12.DecodeTrustStore(data, password)
		if err != nil {
			// A key store often doubles as the trust store.
			_, leaf, others, chainErr := pkcs12.DecodeChain(data, password)
			if chainErr != nil {
				return nil, pkcs12Error("trustStore", path, err)
			}
			trusted = append(withoutChain(leaf, others), leaf)
		}
		for _, c := range trusted {
			pool.AddCert(c)
		}
	}
	if pool.Equal(x509.NewCertPool()) {
		return nil, fmt.Errorf("trustStore %s holds no certificate; add the authority's", path)
	}
	return pool, nil
}

// withoutChain removes one copy of each of leaf's issuers. As in Java, an
// authority is trusted if it was imported by itself, and not because it signed
// the broker's certificate: it may be a public one.
func withoutChain(leaf *x509.Certificate, others []*x509.Certificate) []*x509.Certificate {
	for !bytes.Equal(leaf.RawIssuer, leaf.RawSubject) {
		i := slices.IndexFunc(others, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, leaf.RawIssuer) })
		if i < 0 {
			break
		}
		leaf = others[i]
		others = slices.Delete(others, i, i+1)
	}
	return others
}
