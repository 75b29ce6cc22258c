// Package client is the Go client of Skein, over gRPC.
//
// A Client stays connected to whichever of its addresses is the master. When it
// reconnects it reopens its consumers and resends what was not confirmed, and the
// broker stores a resent persistent message once. Delivery is at least once.
//
// The broker's refusals carry a gRPC code, which status.Code reads. A Client, and all
// that it returns, may be used from several goroutines.
package client

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

var (
	// ErrClosed is returned by a client, consumer or transaction that has been closed or ended.
	ErrClosed = errors.New("skein: closed")

	// ErrInterrupted says that the connection was lost first. A message that was being
	// acknowledged may be delivered again, and a transaction has been rolled back.
	ErrInterrupted = errors.New("skein: the connection was lost")

	// ErrInDoubt says that the connection was lost during a commit. The transaction
	// took effect entirely or not at all.
	ErrInDoubt = errors.New("skein: the connection was lost during the commit, which may have succeeded")
)

// Options say how to connect. Only Addresses is needed.
type Options struct {
	// Addresses are the broker's nodes, as "host:port", "tcp://host:port" or "ssl://host:port".
	Addresses []string
	// User and Password are sent if User is set.
	User, Password string
	// ClientID owns durable subscriptions. One connection holds it at a time.
	ClientID string
	// TLS is used for every address if it is set. Otherwise ssl:// addresses trust the system's authorities.
	TLS *tls.Config
}

// closeTimeout is how long Close waits for the broker to take what is still queued.
const closeTimeout = 5 * time.Second

// Client is one connection to a broker, which outlives the loss of its socket.
type Client struct {
	options Options
	id      string
	window  *semaphore.Weighted // bytes of unconfirmed sends
	wake    chan struct{}       // tells the writer that outbox has grown
	stop    context.CancelFunc
	stopped chan struct{} // closed when run has returned
	replies replyRouter

	mu           sync.Mutex
	err          error  // set once the client is closed or has given up
	connected    bool   // Hello has been answered on the present stream
	epoch        uint64 // rises at each loss; deliveries and transactions belong to one
	maxRequest   int
	lastNumber   int64 // numbers commands, consumers, transactions and temporary destinations
	lastSequence int64 // numbers sends without gaps, so that the broker remembers them as one range
	outbox       []*skeinv1.Command
	pending      map[uint64]*call
	consumers    map[int64]*Consumer
	temporaries  map[Destination]bool
}

// Dial tries the addresses in turn until one accepts the client, one refuses it for
// good (wrong credentials, a client ID in use), or ctx ends. After that ctx has no effect.
func Dial(ctx context.Context, options Options) (*Client, error) {
	endpoints, err := parseEndpoints(options)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	c := &Client{
		options: options, id: "ID:go-" + rand.Text()[:16], window: semaphore.NewWeighted(windowBytes),
		wake: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{}),
		pending: map[uint64]*call{}, consumers: map[int64]*Consumer{}, temporaries: map[Destination]bool{},
	}
	abandon := context.AfterFunc(ctx, stop)
	first, err := c.dialAny(life, endpoints, false)
	if !abandon() {
		if first != nil {
			first.close()
		}
		return nil, errors.Join(err, ctx.Err())
	}
	if err != nil {
		stop()
		return nil, err
	}
	go c.run(life, endpoints, first)
	return c, nil
}

// Close sends what is queued, waits a few seconds at most for the broker to take it, and
// disconnects. Sends that are still unconfirmed then fail with ErrClosed.
func (c *Client) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	c.mu.Lock()
	var goodbye *call
	if c.connected && c.err == nil {
		for _, consumer := range c.consumers {
			consumer.closeLocked()
		}
		goodbye = c.startLocked(&skeinv1.Command{Action: &skeinv1.Command_Goodbye{Goodbye: &skeinv1.Goodbye{}}}, interrupt)
		// The stream ends next, and reconnecting would take the client ID again.
		goodbye.then = func(error) { c.stop() }
	}
	c.mu.Unlock()
	var err error
	if goodbye != nil {
		err = goodbye.wait(ctx)
	}
	c.stop()
	<-c.stopped
	if err != nil && !errors.Is(err, ErrClosed) {
		return fmt.Errorf("skein: the broker may not have taken the last acknowledgements: %w", err)
	}
	return nil
}

func (c *Client) numberLocked() int64 {
	c.lastNumber++
	return c.lastNumber
}
