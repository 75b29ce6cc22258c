package gossip

import (
	"context"
	"log"
	"net"
	"time"

	"github.com/hashicorp/memberlist"
)

// portTries is how often a free TCP port is drawn until its UDP twin is free too.
const portTries = 10

// transport is memberlist's, with outbound connections that end at shutdown, so
// that a seed which has frozen cannot delay a stop.
type transport struct {
	*memberlist.NetTransport
	ctx    context.Context
	cancel context.CancelFunc
}

func newTransport(host string, port uint16, logger *log.Logger) (*transport, error) {
	for try := 1; ; try++ {
		inner, err := memberlist.NewNetTransport(&memberlist.NetTransportConfig{BindAddrs: []string{host}, BindPort: int(port), Logger: logger})
		if err == nil {
			ctx, cancel := context.WithCancel(context.Background())
			return &transport{inner, ctx, cancel}, nil
		}
		if port != 0 || try == portTries {
			return nil, err
		}
	}
}

func (t *transport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(t.ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &outbound{conn, context.AfterFunc(t.ctx, func() { _ = conn.Close() })}, nil
}

func (t *transport) DialAddressTimeout(address memberlist.Address, timeout time.Duration) (net.Conn, error) {
	return t.DialTimeout(address.Addr, timeout)
}

func (t *transport) Shutdown() error {
	t.cancel()
	return t.NetTransport.Shutdown()
}

type outbound struct {
	net.Conn
	release func() bool
}

func (c *outbound) Close() error {
	c.release()
	return c.Conn.Close()
}
