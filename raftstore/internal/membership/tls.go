package membership

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
)

// TLSFiles name PEM files. They are read for every connection, so a renewed
// certificate needs no restart.
type TLSFiles struct {
	CAFile, CertFile, KeyFile string
}

// credentials authenticate both ends of a connection by their CA. Host names
// are not compared, because nodes move: the handshake that follows says who is
// meant.
type credentials struct {
	files    TLSFiles
	lastGood atomic.Pointer[tls.Config]
}

// newCredentials returns nil if there are no files.
func newCredentials(files TLSFiles) (*credentials, error) {
	if files == (TLSFiles{}) {
		return nil, nil
	}
	config, err := files.load()
	if err != nil {
		return nil, fmt.Errorf("raft TLS: %w; `skein tls init` makes a CA, a certificate and its key", err)
	}
	c := &credentials{files: files}
	c.lastGood.Store(config)
	return c, nil
}

// config serves both ends. Files that are half replaced leave the last in force.
func (c *credentials) config() *tls.Config {
	if config, err := c.files.load(); err == nil {
		c.lastGood.Store(config)
	}
	return c.lastGood.Load()
}

func (f TLSFiles) load() (*tls.Config, error) {
	if f.CAFile == "" || f.CertFile == "" || f.KeyFile == "" {
		return nil, errors.New("a CA, a certificate and a key are all needed")
	}
	pem, err := os.ReadFile(f.CAFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", f.CAFile)
	}
	pair, err := tls.LoadX509KeyPair(f.CertFile, f.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("%s with %s: %w", f.CertFile, f.KeyFile, err)
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{pair},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection checks the chain instead
		VerifyConnection:       func(state tls.ConnectionState) error { return verifyNode(state.PeerCertificates, roots) },
	}, nil
}

// verifyNode asks for a server's certificate at both ends, so that one issued
// to a mere client by the same CA does not make its holder a node.
func verifyNode(chain []*x509.Certificate, roots *x509.CertPool) error {
	if len(chain) == 0 {
		return errors.New("the peer gave no certificate")
	}
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{
		Roots: roots, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	return err
}
