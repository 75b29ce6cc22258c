// Package certs holds the broker's certificate and the authorities that it
// trusts. It is not offered to users.
//
// Invariant: every handshake uses the files as they were at the last reload
// that succeeded; connections that are open are not disturbed by one.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync/atomic"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/setting"
)

// Store makes TLS configurations that follow its reloads. It is safe for concurrent use.
type Store struct {
	current atomic.Pointer[material]
}

type material struct {
	own     []tls.Certificate // none or one
	trusted *x509.CertPool    // nil without a trust store
}

// New reads the files that c names. A nil c serves bridges alone, which then
// trust the system's authorities.
func New(c *config.SSLContext) (*Store, error) {
	s := &Store{}
	commit, err := s.Prepare(c)
	if err != nil {
		return nil, err
	}
	commit()
	return s, nil
}

// Prepare reads new files, which take effect only when commit is called.
func (s *Store) Prepare(c *config.SSLContext) (commit func(), err error) {
	next := &material{}
	var keyErr, trustErr error
	if c != nil && c.KeyStore != "" {
		next.own = make([]tls.Certificate, 1)
		next.own[0], keyErr = readKeyStore(c)
	}
	if c != nil && c.TrustStore != "" {
		next.trusted, trustErr = readTrustStore(c.TrustStore, string(c.TrustStorePassword))
	}
	if err := errors.Join(setting.At("keyStore", keyErr), setting.At("trustStore", trustErr)); err != nil {
		return nil, err
	}
	return func() { s.current.Store(next) }, nil
}

// Server returns the configuration of a port. It offers no application protocol.
func (s *Store) Server(l config.Listener) *tls.Config {
	minVersion := max(l.MinTLSVersion, tls.VersionTLS12)
	return &tls.Config{
		MinVersion: minVersion,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			m := s.current.Load()
			c := &tls.Config{MinVersion: minVersion, Certificates: m.own, ClientCAs: m.trusted}
			switch {
			case l.NeedClientAuth && m.trusted == nil:
				// A nil pool would admit whoever has a certificate from a public authority.
				return nil, errors.New("this port needs client certificates, and the sslContext has no trustStore; add one")
			case l.NeedClientAuth:
				c.ClientAuth = tls.RequireAndVerifyClientCert
			case l.WantClientAuth && m.trusted != nil:
				c.ClientAuth = tls.VerifyClientCertIfGiven
			}
			// A resumed session would outlive the removal of its authority.
			c.SessionTicketsDisabled = c.ClientAuth != tls.NoClientCert
			return c, nil
		},
	}
}

// Admin returns the configuration of the admin port, which asks for a client
// certificate when there is a trust store.
func (s *Store) Admin() *tls.Config { return s.Server(config.Listener{WantClientAuth: true}) }

// Client returns the configuration for dialling a remote broker.
func (s *Store) Client(e config.Endpoint) *tls.Config {
	host, _, _ := net.SplitHostPort(e.Addr)
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		ServerName: host,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if own := s.current.Load().own; len(own) > 0 {
				return &own[0], nil
			}
			return &tls.Certificate{}, nil
		},
		// The built-in check cannot follow a reload or leave the name out, so
		// VerifyConnection takes its place.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: s.current.Load().trusted, Intermediates: x509.NewCertPool()}
			if e.VerifyHostName {
				options.DNSName = host
			}
			for _, c := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(c)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		},
	}
}
