package faults

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
)

// workload keeps both sites and both directions of the bridge busy:
//
//	east -> ORDERS   -> west
//	west -> RETURNS  -> east
//	east -> INVOICES -> east, where a transaction turns each into three ENTRIES -> west
type workload struct {
	History
	t       *testing.T
	pace    time.Duration // between one producer's sends
	padding int           // bytes in a message besides its name

	producing, running  context.Context
	stopProducing, stop context.CancelFunc
	producers, others   sync.WaitGroup
	consumed            map[client.Destination]*atomic.Int64
	// invoicesTaken is the highest number to reach the transactions, which run one at a time.
	invoicesTaken atomic.Int64
}

// maxInvoiceBacklog keeps a slow machine from piling up more than it can drain.
const maxInvoiceBacklog = 32

func startWorkload(t *testing.T, w *network, pace time.Duration, padding int) *workload {
	l := &workload{t: t, pace: pace, padding: padding, consumed: map[client.Destination]*atomic.Int64{}}
	l.running, l.stop = context.WithCancel(context.Background())
	l.producing, l.stopProducing = context.WithCancel(l.running)
	defer t.Cleanup(func() { // registered last, so that it runs before the clients close
		l.stop()
		l.producers.Wait()
		l.others.Wait()
	})
	dial := func(s *site) *client.Client { return harness.Dial(t, s.Addresses()...) }

	for queue, s := range map[client.Destination]*site{"ORDERS": w.west, "RETURNS": w.east, "ENTRIES": w.west} {
		consumer, count := harness.Consume(t, dial(s), queue), new(atomic.Int64)
		l.consumed[queue] = count
		l.others.Go(func() { l.consume(consumer, count) })
	}
	mover := dial(w.east)
	invoices := harness.Consume(t, mover, "INVOICES")
	l.others.Go(func() { l.transact(mover, invoices) })
	for queue, s := range map[client.Destination]*site{"ORDERS": w.east, "RETURNS": w.west, "INVOICES": w.east} {
		c := dial(s)
		l.producers.Go(func() { l.produce(c, queue) })
	}
	for _, s := range []*site{w.east, w.west} {
		for _, n := range s.Nodes {
			origin, address := Probe{Broker: s.name, Node: n.Name}, harness.Address(n.StompPort)
			l.producers.Go(func() { l.probe(origin, address) })
		}
	}
	return l
}

func (l *workload) message(name string) client.Message {
	body := make([]byte, l.padding)
	_, _ = rand.NewChaCha8([32]byte([]byte(fmt.Sprintf("%32s", name)))).Read(body)
	return client.Message{CorrelationID: name, Body: body}
}

// receive names a message whose body has changed so that nobody has sent it.
func (l *workload) receive(consumer *client.Consumer) (d *client.Delivery, name string) {
	d, err := consumer.Receive(l.running)
	if err != nil {
		if l.running.Err() == nil {
			l.t.Errorf("a consumer failed: %v", err)
		}
		return nil, ""
	}
	if name = d.CorrelationID; d.Text() != l.message(name).Text() {
		name += " with another body"
	}
	l.Delivered(name)
	return d, name
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func outcomeOf(err error) Outcome {
	if err == nil {
		return Confirmed
	}
	return Unknown
}

// produce pipelines its sends, so that a fault finds several in flight.
func (l *workload) produce(c *client.Client, queue client.Destination) {
	var waiting sync.WaitGroup
	defer waiting.Wait()
	window := make(chan struct{}, 32)
	for n := 0; pause(l.producing, l.pace); n++ {
		for queue == "INVOICES" && int64(n) > l.invoicesTaken.Load()+maxInvoiceBacklog {
			if !pause(l.producing, l.pace) {
				return
			}
		}
		window <- struct{}{}
		name := fmt.Sprint(queue, "-", n)
		end := l.Begin([]string{name}, nil)
		confirmation, err := c.SendAsync(l.running, queue, l.message(name))
		waiting.Go(func() {
			if err == nil {
				err = confirmation.Wait(l.running)
			}
			if end(outcomeOf(err)); err != nil && l.running.Err() == nil {
				l.t.Errorf("%s was refused: %v", name, err)
			}
			<-window
		})
	}
}

func (l *workload) consume(consumer *client.Consumer, count *atomic.Int64) {
	var waiting sync.WaitGroup
	defer waiting.Wait()
	window := make(chan struct{}, 32)
	for {
		d, name := l.receive(consumer)
		if d == nil {
			return
		}
		window <- struct{}{}
		end := l.Begin(nil, []string{name})
		waiting.Go(func() {
			err := d.Ack(l.running)
			if end(outcomeOf(err)); err == nil {
				count.Add(1)
			}
			<-window
		})
	}
}

func (l *workload) transact(c *client.Client, consumer *client.Consumer) {
	for n := 0; ; n++ {
		d, input := l.receive(consumer)
		if d == nil {
			return
		}
		if number, err := strconv.ParseInt(strings.TrimPrefix(input, "INVOICES-"), 10, 64); err == nil {
			l.invoicesTaken.Store(max(number, l.invoicesTaken.Load()))
		}
		var outputs []string
		for part := range 3 {
			outputs = append(outputs, fmt.Sprint("ENTRIES-", n, ".", part))
		}
		end := l.Begin(outputs, []string{input})
		tx := c.Begin()
		_ = tx.Ack(d) // Commit reports the failure of any step
		for _, name := range outputs {
			_ = tx.Send(l.running, "ENTRIES", l.message(name))
		}
		if n%16 == 15 && d.Redeliveries == 0 {
			_ = tx.Rollback(l.running) // a lost connection rolls back too
			end(Refused)
		} else if err := tx.Commit(l.running); err == nil || errors.Is(err, client.ErrInDoubt) || l.running.Err() != nil {
			end(outcomeOf(err))
		} else {
			end(Refused)
		}
	}
}

// probe holds a STOMP connection to one node whenever that accepts one. Its
// sends are non-persistent, so no commit vouches for them, and they do not wait
// for one another, so a frozen master finds new ones when it wakes.
func (l *workload) probe(origin Probe, address string) {
	for ; pause(l.producing, 4*l.pace); origin.Session++ {
		if conn, err := net.DialTimeout("tcp", address, time.Second); err == nil {
			l.probeSession(origin, conn)
		}
	}
}

func (l *workload) probeSession(p Probe, conn net.Conn) {
	ctx, cancel := context.WithCancel(l.producing)
	context.AfterFunc(ctx, func() { conn.Close() })
	start := time.Now()
	var sender sync.WaitGroup
	defer sender.Wait()
	defer cancel()
	sender.Go(func() {
		_, err := fmt.Fprint(conn, "CONNECT\naccept-version:1.2\nhost:probe\n\n\x00")
		for err == nil && pause(ctx, 2*l.pace) {
			_, err = fmt.Fprintf(conn, "SEND\ndestination:/topic/PROBE\npersistent:false\nreceipt:%d\n\n\x00", time.Since(start))
		}
	})
	// An ERROR frame names a receipt too, but is the last.
	for lines, confirming := bufio.NewScanner(conn), false; lines.Scan(); {
		line := strings.TrimLeft(lines.Text(), "\x00")
		if receipt, ok := strings.CutPrefix(line, "receipt-id:"); ok && confirming {
			sent, err := strconv.ParseInt(receipt, 10, 64)
			if err != nil {
				l.t.Errorf("%s made up the receipt %q", p.Node, receipt)
			}
			p.Sent, p.Confirmed = start.Add(time.Duration(sent)), time.Now()
			l.Probed(p)
		} else if line == "RECEIPT" || line == "ERROR" {
			confirming = line == "RECEIPT"
		}
	}
}

// progress returns a test of whether every flow has moved on since this call.
func (l *workload) progress() func() bool {
	before := map[*atomic.Int64]int64{}
	for count := range maps.Values(l.consumed) {
		before[count] = count.Load()
	}
	return func() bool {
		for count, was := range before {
			if count.Load() < was+5 {
				return false
			}
		}
		return true
	}
}

// drain stops the producers, and lets the consumers empty the queues.
func (l *workload) drain(w *network) {
	l.t.Helper()
	l.stopProducing()
	stopped := make(chan struct{})
	go func() { l.producers.Wait(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(harness.Patience):
		l.t.Error("sends stay unconfirmed, though every node is up")
	}
	// A second copy of a message would be in its queue ahead of these.
	for queue, s := range map[client.Destination]*site{"ORDERS": w.east, "RETURNS": w.west, "INVOICES": w.east} {
		name := fmt.Sprint(queue, "-last")
		l.Begin([]string{name}, nil)(outcomeOf(harness.Dial(l.t, s.Addresses()...).Send(harness.Context(l.t), queue, l.message(name))))
	}
	pending := func(v Violation) bool { return v.Kind == Lost || v.Kind == Split }
	for deadline := time.Now().Add(harness.Patience); slices.ContainsFunc(l.Check(), pending) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	l.stop() // or a transaction under way could look split
	l.others.Wait()
}

func (l *workload) report() {
	l.t.Helper()
	found := l.Check()
	for _, v := range found[:min(len(found), 20)] {
		l.t.Error(v)
	}
	totals := l.Totals()
	l.t.Logf("%s %d violations in %+v", time.Now().Format("15:04:05.000"), len(found), totals)
	if totals.Sends == 0 || totals.Transactions == 0 || totals.Probes == 0 {
		l.t.Error("the workload did not run, so the history proves nothing")
	}
}
