package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/proto/adminapi"
)

const (
	defaultHost = "127.0.0.1"
	defaultPort = "8161"
)

// Flags say how to reach a broker's admin API.
type Flags struct {
	admin, user, password string
	ca, cert, key         string
	timeout               time.Duration
}

// AddFlags adds the connection flags to cmd and to its subcommands.
func AddFlags(cmd *cobra.Command) *Flags {
	f, set := new(Flags), cmd.PersistentFlags()
	set.StringVar(&f.admin, "admin", "", "admin `address` of any node of the broker, or several with commas (SKEIN_ADMIN, SKEIN_HTTP; default 127.0.0.1:8161)")
	set.StringVar(&f.admin, "http", "", "the same as --admin")
	set.Lookup("http").Hidden = true // `skein run` calls the address so
	set.StringVar(&f.user, "user", "", "user `name` (SKEIN_USER)")
	set.StringVar(&f.password, "password", "", "password; prefer SKEIN_PASSWORD, which other users cannot see")
	set.StringVar(&f.ca, "tls-ca", "", "PEM `file` of the CA to trust; implies https (SKEIN_ADMIN_CA)")
	set.StringVar(&f.cert, "tls-cert", "", "PEM `file` of a client certificate (SKEIN_ADMIN_CERT)")
	set.StringVar(&f.key, "tls-key", "", "PEM `file` of its key (SKEIN_ADMIN_KEY)")
	set.DurationVar(&f.timeout, "timeout", 30*time.Second, "how long to wait for a master and for its answer")
	return f
}

// Run makes a command's RunE from a function that needs a client.
func (f *Flags) Run(run func(cmd *cobra.Command, c *Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := f.Client()
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

// Client returns a client for the parsed flags. It opens no connection.
func (f *Flags) Client() (*Client, error) {
	if f.timeout <= 0 {
		return nil, adminapi.Errorf(adminapi.CodeInvalid, "--timeout is %v; give a positive duration, such as 30s", f.timeout)
	}
	tlsConfig, err := TLSConfig(cmp.Or(f.ca, os.Getenv("SKEIN_ADMIN_CA")),
		cmp.Or(f.cert, os.Getenv("SKEIN_ADMIN_CERT")), cmp.Or(f.key, os.Getenv("SKEIN_ADMIN_KEY")))
	if err != nil {
		return nil, err
	}
	c := &Client{
		user:     cmp.Or(f.user, os.Getenv("SKEIN_USER")),
		password: cmp.Or(f.password, os.Getenv("SKEIN_PASSWORD")),
		timeout:  f.timeout,
		http: &http.Client{
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				DialContext:           (&net.Dialer{Timeout: min(f.timeout, 5*time.Second)}).DialContext,
				TLSClientConfig:       tlsConfig,
				TLSHandshakeTimeout:   f.timeout,
				ResponseHeaderTimeout: f.timeout,
			},
		},
	}
	list := cmp.Or(f.admin, os.Getenv("SKEIN_ADMIN"), os.Getenv("SKEIN_HTTP"), defaultHost)
	for address := range strings.SplitSeq(list, ",") {
		base, err := baseURL(strings.TrimSpace(address), tlsConfig != nil)
		if err != nil {
			return nil, err
		}
		c.seeds = append(c.seeds, base)
	}
	c.current = c.seeds[0]
	return c, nil
}

// baseURL completes an address as people write it, or as a broker listens on it.
func baseURL(address string, secure bool) (string, error) {
	text, bare := address, !strings.Contains(address, "://")
	if bare && secure {
		text = "https://" + text
	} else if bare {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err == nil && u.User != nil {
		return "", adminapi.Errorf(adminapi.CodeInvalid, "the admin address holds credentials; give them with --user and SKEIN_PASSWORD")
	}
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", adminapi.Errorf(adminapi.CodeInvalid, "%q is not an admin address; write HOST:PORT or https://HOST:PORT", address)
	}
	host, port := u.Hostname(), u.Port()
	if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
		host = defaultHost
	}
	if bare && port == "" {
		port = defaultPort
	}
	if port != "" {
		u.Host = net.JoinHostPort(host, port)
	}
	return u.Scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), "/"), nil
}

// TLSConfig reads the files of --tls-ca, --tls-cert and --tls-key. The key may be
// in the certificate's file. It returns nil if none is named.
func TLSConfig(ca, cert, key string) (*tls.Config, error) {
	key = cmp.Or(key, cert)
	if ca == "" && key == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, adminapi.Errorf(adminapi.CodeInvalid, "--tls-ca: %v", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, adminapi.Errorf(adminapi.CodeInvalid, "--tls-ca: %s holds no PEM certificate", ca)
		}
	}
	if key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, adminapi.Errorf(adminapi.CodeInvalid, "--tls-cert and --tls-key: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func tlsHint(err error) string {
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return "; name its CA with --tls-ca"
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return "; write its address with http://"
	}
	return ""
}
