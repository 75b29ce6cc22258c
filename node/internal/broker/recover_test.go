package broker

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
	"github.com/skeinmq/skein/proto/store/storetest"
)

func TestDeliveryMarksAndCountsSurviveACrash(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(orders, 0, 4)
		c.fill(other, 0, 3)
		in := c.open(want{Destination: orders, Prefetch: 1})
		in.ack(AckConsumed, in.expect("0")[0])
		in.expect("1")
		for range 2 {
			brief := c.consume(other)
			brief.Close(brief.take()[0].Tag)
		}
		c.send(orders, "4") // what is confirmed carries all before it
		r.crash()
		r.holds(orders, "1*", "2", "3", "4")
		r.holds(other, "0**", "1", "2")
		r.connect().send(orders, "fresh")
		r.crash()
		r.holds(orders, "fresh")
	})
}

func TestAcknowledgementsAreStoredWithNoSendToRideOn(t *testing.T) {
	for name, wait := range map[string]func(*rig, *client){
		"by the timer": func(r *rig, _ *client) { r.settle() },
		"by Flush":     func(r *rig, c *client) { r.must(ask(c.Flush).get()) },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig) {
				c := r.connect()
				c.fill(orders, 0, 3)
				c.consume(orders).drain()
				wait(r, c)
				r.crash()
				r.holds(orders)
			})
		})
	}
}

// unread is a store whose messages cannot be read.
type unread struct{ *storetest.Store }

func (unread) Scan([]store.Entry, store.Key, store.Limit) ([]store.Entry, error) {
	return nil, store.ErrDamaged
}

func TestATakeoverReadsNoMessageAndAnUnreadableOneStopsTheBroker(t *testing.T) {
	scenario(t, func(r *rig) {
		r.connect().fill(orders, 0, 50)
		opts := r.opts
		opts.Store = unread{r.disk}
		b, err := New(opts)
		r.must(err)
		defer b.Close()
		r.must(b.Start())
		r.pass(time.Hour)
		v, _ := b.Destination(orders)
		r.equal([]any{v.Depth, b.Err()}, []any{50, nil})
		_, _, err = b.Browse(orders, "", 1, nil)
		r.refused(err, store.ErrDamaged)
		<-b.Failed()
	})
}

func TestAResendIsStoredOnce(t *testing.T) {
	scenario(t, func(r *rig) {
		info := message.ConnectionInfo{ID: "failover", FaultTolerant: true}
		c := r.connectAs(info, ConnectOptions{})
		c.send(orders, "1")
		r.disk.SetFull(true)
		r.refused(c.try(orders, "2"), ErrNoSpace)
		r.disk.SetFull(false)
		c.send(orders, "3")
		r.crash()

		c = r.connectAs(info, ConnectOptions{})
		c.fill(orders, 1, 4)
		r.disk.Pause()
		c.post(nil, c.message(orders, "4"))
		c = r.connectAs(info, ConnectOptions{})
		c.sent = 3
		resend := c.post(nil, c.message(orders, "4"))
		r.refused(resend.get(), errUnanswered)
		r.disk.Resume()
		r.must(resend.get())
		r.holds(orders, "1", "3", "2", "4")

		remembered := func() int {
			r.settle()
			records, err := r.Records(tableResends, nil)
			r.must(err)
			return len(records)
		}
		c.Close(SeenAll)
		r.equal(remembered(), 0)
		c = r.connectAs(info, ConnectOptions{})
		c.send(orders, "again")
		c.Abort()
		r.equal(remembered(), 1)
		r.pass(resendMemory + time.Minute)
		r.equal(remembered(), 0)
	})
}

func TestTransactedSendsLeaveNoGapsAndRefusedOnesBoundedMany(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connectAs(message.ConnectionInfo{FaultTolerant: true}, ConnectOptions{})
		h, tx := c.producer.history, c.Begin()
		for range 50 {
			c.post(tx, c.message(orders, "transacted"))
			c.send(orders, "plain")
		}
		r.equal(h.ranges, []span{{1, 100}})
		for i := range int64(maxRanges + 1) {
			h.add(102 + 2*i)
		}
		r.equal([]any{len(h.ranges), h.has(102), h.has(104), h.has(105)}, []any{maxRanges, false, true, false})
		h.add(10 * resendWindow)
		r.equal(len(h.ranges), fewRanges)
	})
}

func TestADuplicateThatTheClientSuppressesIsNoDeadLetter(t *testing.T) {
	scenario(t, func(r *rig) {
		r.connect().send(orders, "recovered")
		r.crash()
		c := r.connect()
		c.send(orders, "new")
		in := c.consume(orders)
		for _, d := range in.expect("recovered", "new") {
			r.must(in.Ack(Ack{Kind: AckPoison, Tag: d.Tag, Cause: "java.lang.Throwable: Suppressing duplicate delivery on connection"}))
		}
		r.holds(dlq, "new")
		r.empty()
	})
}

func TestAQueueThatIsRemovedUnderASendLeavesNothingBehind(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.fill(orders, 0, 3)
		r.disk.Pause()
		racing := c.post(nil, c.message(orders, "racing"))
		r.must(c.RemoveDestination(orders))
		r.disk.Resume()
		r.must(racing.get())
		r.empty()
		c.send(orders, "anew")
		r.crash()
		r.holds(orders, "anew")
	})
}

func TestAMalformedRecordIsAnErrorAtRecovery(t *testing.T) {
	for _, table := range []store.Table{tableQueues, tableResends} {
		disk := storetest.New()
		var u store.Unit
		u.PutRecord(table, queueKey(2), []byte{0xff})
		if err := disk.Apply(&u); err != nil {
			t.Fatal(err)
		}
		if _, err := New(Options{Config: config.Default(), Store: disk}); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("table %d: got %v", table, err)
		}
	}
}

// FuzzRecords checks that no stored bytes make a reader panic, and that a queue's record which is read can be written again.
func FuzzRecords(f *testing.F) {
	encode := func(r queueRecord) []byte {
		var u store.Unit
		var op store.Op
		r.put(&u, 2)
		if _, err := op.Decode(u.Bytes()); err != nil {
			panic(err)
		}
		return op.Data
	}
	f.Add(encode(queueRecord{role: roleDestination, dest: orders}))
	f.Add(encode(queueRecord{role: roleSubscription, dest: prices, selector: "a", who: &Principal{"u", []string{"g", "h"}}}))
	f.Add(encode(queueRecord{role: roleBranch, format: -1}))
	f.Add([]byte((&marks{expiring: true}).append(nil)))
	f.Add([]byte(fields(nil).uint(math.MaxUint64).destination(prices)))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeMarks(data)
		_, _, _ = decodeMeta(data)
		_, _ = decodeParked(store.Entry{Ref: store.Ref{Meta: data}})
		_, _ = decodeHistory(store.Record{Key: data, Value: data})
		_, _ = decodeJob(store.Record{Key: data, Value: data})
		if first, err := decodeQueueRecord(data); err == nil {
			second, err := decodeQueueRecord(encode(first))
			if err != nil || string(encode(second)) != string(encode(first)) {
				t.Errorf("%+v was read back as %+v, %v", first, second, err)
			}
		}
	})
}
