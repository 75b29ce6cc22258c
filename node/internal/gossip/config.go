package gossip

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"
)

// ErrInsecure means that gossip would be in clear text beyond loopback.
var ErrInsecure = errors.New("gossip would be unencrypted beyond loopback")

// nameWait is how long this node's own host name may take to appear in DNS.
const nameWait = time.Minute

// Config places a node in a pool.
type Config struct {
	// Node is this node's name, and Broker is its broker's.
	Node, Broker string
	// Listen is a host:port, for both TCP and UDP. Advertise, if set, is the one
	// that other nodes use.
	Listen, Advertise string
	// Join lists seeds as host:port, or as a host that has this node's port. A
	// name may stand for many addresses, and is resolved anew at each attempt.
	Join []string
	// Key encrypts gossip. It has 16, 24 or 32 bytes.
	Key []byte
	// Insecure allows clear text beyond loopback.
	Insecure bool
	// AdminURL and ClientURLs are published to the pool. A wildcard host in them
	// is replaced by this node's own.
	AdminURL   string
	ClientURLs []string
	Logger     *slog.Logger

	// Tests set these.
	probeInterval time.Duration
	lookup        func(ctx context.Context, host string) ([]netip.Addr, error)
}

// ReadKey reads a file that holds a key in base64, as `skein tls init` writes.
func ReadKey(file string) ([]byte, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the gossip key: %w; `skein tls init` makes one", err)
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || !validKey(key) {
		return nil, fmt.Errorf("%s is not a gossip key, which is 16, 24 or 32 bytes in base64; `skein tls init` makes one", file)
	}
	return key, nil
}

func validKey(key []byte) bool { return len(key) == 16 || len(key) == 24 || len(key) == 32 }

func (c Config) validate() error {
	host, _, err := splitAddress(c.Listen)
	if err != nil {
		return fmt.Errorf("--gossip: %w; give host:port", err)
	}
	if _, _, err := splitAddress(c.Advertise); err != nil && c.Advertise != "" {
		return fmt.Errorf("--gossip-advertise: %w; give host:port", err)
	}
	for _, seed := range c.Join {
		if host, _, err := splitAddress(withPort(seed, 1)); err != nil || host == "" {
			return fmt.Errorf("--join: %q is not an address; give host:port", seed)
		}
	}
	switch {
	case c.Node == "":
		return errors.New("a node in a gossip pool needs a name: give --node")
	case len(c.Key) > 0 && !validKey(c.Key):
		return fmt.Errorf("the gossip key has %d bytes, not 16, 24 or 32; `skein tls init` makes one", len(c.Key))
	case len(c.Key) == 0 && !c.Insecure && host != "localhost" && !net.ParseIP(host).IsLoopback():
		return fmt.Errorf("--gossip %s: %w; run `skein tls init` and give --cluster-tls, or accept the risk with --cluster-insecure",
			c.Listen, ErrInsecure)
	}
	return nil
}

func splitAddress(address string) (string, uint16, error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("address %s has no valid port", address)
	}
	return host, uint16(port), nil
}

func withPort(seed string, port uint16) string {
	if _, err := netip.ParseAddr(seed); err == nil || !strings.Contains(seed, ":") {
		return net.JoinHostPort(seed, strconv.Itoa(int(port)))
	}
	return seed
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func (c Config) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}, nil
	}
	if c.lookup != nil {
		return c.lookup(ctx, host)
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i := range ips {
		ips[i] = ips[i].Unmap()
	}
	return ips, err
}

// resolveOwn waits for one of this node's own names, which an orchestrator may
// publish only after it has started the process. It prefers IPv4.
func (c Config) resolveOwn(host string) (string, error) {
	if host == "" {
		return "0.0.0.0", nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), nameWait)
	defer cancel()
	for attempt := 0; ; attempt++ {
		ips, err := c.resolve(ctx, host)
		for i, ip := range ips {
			if ip.Is4() || i == len(ips)-1 {
				return ip.String(), nil
			}
		}
		if attempt == 0 {
			c.Logger.Warn("waiting for this node's own host name to resolve", "host", host, "error", err)
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return "", fmt.Errorf("resolve %s for gossip: %w; give an IP address, or a name of this machine", host, err)
		}
	}
}
