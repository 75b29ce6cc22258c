package client

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

const (
	helloTimeout = 10 * time.Second
	firstPause   = 10 * time.Millisecond // between rounds over all addresses; it grows by a quarter
	longestPause = time.Second
	streamWindow = 4 << 20 // a fixed window spares gRPC's probing of the bandwidth
)

type endpoint struct {
	address     string
	credentials credentials.TransportCredentials
}

func parseEndpoints(options Options) ([]endpoint, error) {
	if len(options.Addresses) == 0 {
		return nil, errors.New("skein: no address to connect to; set Options.Addresses")
	}
	var endpoints []endpoint
	for _, given := range options.Addresses {
		address, secure := strings.CutPrefix(strings.TrimPrefix(given, "tcp://"), "ssl://")
		if _, _, err := net.SplitHostPort(address); err != nil || strings.Contains(address, "/") {
			return nil, fmt.Errorf("skein: %q is no broker address; write host:port, tcp://host:port or ssl://host:port", given)
		}
		e := endpoint{address, insecure.NewCredentials()}
		if options.TLS != nil {
			e.credentials = credentials.NewTLS(options.TLS)
		} else if secure {
			e.credentials = credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12})
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

// link is one stream, on a socket of its own.
type link struct {
	conn   *grpc.ClientConn
	stream skeinv1.BrokerService_ConnectClient
	cancel context.CancelFunc
}

func (l *link) close() {
	l.cancel()
	_ = l.conn.Close() // fails only if it is closed already
}

// refused reports whether err is the broker's answer, which asking again would not change.
func refused(err error) bool {
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied, codes.AlreadyExists, codes.InvalidArgument, codes.Unimplemented:
		return true
	}
	return false
}

func (c *Client) dialAny(ctx context.Context, endpoints []endpoint, reconnect bool) (*link, error) {
	failures := make([]error, len(endpoints))
	for pause := firstPause; ; pause = min(pause*5/4, longestPause) {
		for i, e := range endpoints {
			l, err := c.dial(ctx, e, reconnect)
			if err == nil || refused(err) {
				return l, err
			}
			if ctx.Err() == nil {
				failures[i] = fmt.Errorf("%s: %s", e.address, status.Convert(err).Message())
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, errors.Join(append([]error{errors.New("skein: no broker answered")}, failures...)...)
		}
	}
}

func (c *Client) dial(ctx context.Context, e endpoint, reconnect bool) (*link, error) {
	conn, err := grpc.NewClient("passthrough:///"+e.address,
		grpc.WithTransportCredentials(e.credentials), grpc.WithDisableRetry(), grpc.WithNoProxy(),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(streamWindow),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	if c.options.User != "" {
		basic := base64.StdEncoding.EncodeToString([]byte(c.options.User + ":" + c.options.Password))
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Basic "+basic)
	}
	ctx, cancel := context.WithCancel(ctx)
	l := &link{conn: conn, cancel: cancel}
	defer time.AfterFunc(helloTimeout, cancel).Stop()
	if l.stream, err = skeinv1.NewBrokerServiceClient(conn).Connect(ctx); err == nil {
		err = c.hello(l.stream, reconnect)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (c *Client) hello(stream skeinv1.BrokerService_ConnectClient, reconnect bool) error {
	hello := &skeinv1.Hello{ConnectionId: c.id, ClientId: c.options.ClientID, Resends: true, Reconnect: reconnect}
	command := &skeinv1.Command{Id: math.MaxUint64, Action: &skeinv1.Command_Hello{Hello: hello}}
	_ = stream.Send(&skeinv1.ConnectRequest{Commands: []*skeinv1.Command{command}}) // Recv tells why it failed
	response, err := stream.Recv()
	if err != nil {
		return err
	}
	if len(response.GetReplies()) != 1 {
		return errors.New("the peer did not answer Hello; is it a Skein broker?")
	}
	reply := response.GetReplies()[0]
	if err := replyError(reply); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.connected, c.maxRequest = true, int(reply.GetMaxRequestBytes())
	return nil
}
