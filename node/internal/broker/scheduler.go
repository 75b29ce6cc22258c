package broker

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// repeatPause is how long a repeating job is put off when there is no space for it.
const repeatPause = time.Second

// scheduler keeps nothing about a job in memory. The store has a record for each,
// ordered by when it is due, and a reference that keeps its body.
type scheduler struct {
	wake chan struct{}
	run  sync.Mutex // held while jobs are read and changed

	mu    sync.Mutex
	floor int64 // nothing is due before this, so a scan skips what earlier jobs left behind
	next  int64 // when the scheduler wakes by itself; 0 while it is awake or has no job
}

// job is a scheduled message's record.
type job struct {
	due        int64
	body       store.BodyID
	runs, left int64
}

func (j job) key() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(j.due)), uint64(j.body))
}

func (j job) anchor() store.Key { return store.Key{Queue: scheduleQueue, Seq: uint64(j.body)} }

func decodeJob(r store.Record) (job, error) {
	in := fieldReader{rest: r.Value, bad: len(r.Key) != 16}
	j := job{runs: int64(in.uint()), left: int64(in.uint()) - 1}
	if !in.bad {
		j.due, j.body = int64(binary.BigEndian.Uint64(r.Key)), store.BodyID(binary.BigEndian.Uint64(r.Key[8:]))
	}
	return j, in.err("a scheduled message's record")
}

// schedule stores a message for later.
func (w *batch) schedule(m *message.Message, s schedule) {
	j := job{due: s.first(unixMilli()), body: w.b.newBodyID(), left: s.repeat}
	putBody(&w.unit, j.body, m)
	w.unit.AddRef(store.Ref{Key: j.anchor(), Body: j.body, Size: uint32(m.Size())})
	w.putJob(j)
}

func (w *batch) putJob(j job) {
	w.unit.PutRecord(tableSchedule, j.key(), fields(nil).uint(uint64(j.runs)).uint(uint64(j.left+1)))
	s := &w.b.scheduler
	w.then = append(w.then, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.floor = min(s.floor, j.due); s.next == 0 || j.due < s.next {
			select {
			case s.wake <- struct{}{}:
			default:
			}
		}
	})
}

func (b *Broker) runScheduler() {
	s := &b.scheduler
	for !b.closed() {
		next, err := b.deliverDue()
		if err != nil {
			if !b.closed() {
				_ = b.fail(err)
			}
			return
		}
		wait := time.Minute // the wall clock may be set meanwhile
		if next > 0 {
			wait = time.Duration(min(next-unixMilli(), wait.Milliseconds())) * time.Millisecond
		}
		timer := time.NewTimer(wait)
		select {
		case <-timer.C:
		case <-s.wake:
		case <-b.ctx.Done():
		}
		timer.Stop()
	}
}

// deliverDue delivers a batch of what is due, and returns when to look again, or 0 for no job.
func (b *Broker) deliverDue() (next int64, err error) {
	s := &b.scheduler
	s.run.Lock()
	defer s.run.Unlock()
	now := unixMilli()
	s.mu.Lock()
	from := job{due: s.floor}
	s.floor, s.next = now, 0 // jobs that are committed from here on lower the floor again
	s.mu.Unlock()
	records, err := b.store.Records(tableSchedule, nil, from.key(), 256)
	if err != nil {
		return 0, err
	}
	w, fired, size := b.newBatch(), false, 0
	for _, r := range records {
		j, err := decodeJob(r)
		if err != nil {
			return 0, err
		}
		if next = j.due; j.due > now || size > storedWindow {
			break
		}
		m, err := b.jobMessage(j)
		if err != nil {
			return 0, err
		}
		w.fire(j, m, now)
		fired, size = true, size+m.Size()
	}
	s.mu.Lock()
	if next > 0 {
		s.floor = min(s.floor, next)
	}
	if !fired {
		s.next = next
	}
	s.mu.Unlock()
	if !fired {
		w.recycle()
		return next, nil
	}
	return now, w.commitAndWait(b.ctx)
}

func (b *Broker) jobMessage(j job) (*message.Message, error) {
	data, err := b.store.Body(j.body)
	if err != nil {
		return nil, fmt.Errorf("reading a scheduled message: %w", err)
	}
	return message.Decode(data)
}

// fire sends a job's message, and stores its next run or removes it.
func (w *batch) fire(j job, m *message.Message, now int64) {
	s, _, _ := parseSchedule(m.Properties) // checked when it was accepted
	w.unit.DeleteRecord(tableSchedule, j.key())
	// A last run frees what it uses. Any other is a new message, and they could fill the disk.
	if (j.left != 0 || s.cron != nil) && w.b.Room(m.Destination) == 0 {
		j.due = now + repeatPause.Milliseconds()
		w.putJob(j)
		return
	}
	m.Properties = m.Properties.Without(propertyDelay, propertyPeriod, propertyRepeat, propertyCron)
	setProperty(m, propertyJobID, m.ID.String())
	if m.Expiration > 0 && m.Timestamp > 0 { // its time to live starts now
		m.Expiration = max(m.Expiration, now+m.Expiration-m.Timestamp)
	}
	if j.runs > 0 { // a failover client drops an ID that it has seen
		producer := "ID:" + w.b.id + "-job-" + strconv.FormatUint(uint64(j.body), 10)
		m.ID = message.ID{Producer: message.ProducerID{Connection: producer}, Sequence: j.runs}
	}
	w.routeAlways(m)
	if j.due, j.left = s.after(j.due, now, j.left); j.due == 0 {
		w.unit.RemoveRef(j.anchor())
		return
	}
	j.runs++
	w.putJob(j)
}

// ScheduledView is a message that waits for its time.
type ScheduledView struct {
	Due     time.Time
	Message *message.Message
}

func (j job) view(m *message.Message) ScheduledView { return ScheduledView{time.UnixMilli(j.due), m} }

// Scheduled returns the first limit scheduled messages, soonest first.
func (b *Broker) Scheduled(ctx context.Context, limit int) (views []ScheduledView, err error) {
	err = b.eachJob(ctx, func(_ *batch, j job, m *message.Message) bool {
		views = append(views, j.view(m))
		return len(views) < limit
	})
	return views, err
}

// Unschedule removes the scheduled messages that match, with their repeats, and returns their number.
func (b *Broker) Unschedule(ctx context.Context, match func(ScheduledView) bool) (n int, err error) {
	err = b.eachJob(ctx, func(w *batch, j job, m *message.Message) bool {
		if match(j.view(m)) {
			w.unit.DeleteRecord(tableSchedule, j.key())
			w.unit.RemoveRef(j.anchor())
			n++
		}
		return true
	})
	return n, err
}

// eachJob visits the jobs, soonest first, and commits what visit adds to the batch.
func (b *Broker) eachJob(ctx context.Context, visit func(*batch, job, *message.Message) (more bool)) error {
	b.scheduler.run.Lock()
	defer b.scheduler.run.Unlock()
	var after []byte
	for more := true; more; {
		if err := b.interrupted(ctx); err != nil {
			return err
		}
		records, err := b.store.Records(tableSchedule, nil, after, 256)
		if err != nil || len(records) == 0 {
			return err
		}
		w := b.newBatch()
		for i := 0; more && i < len(records); i++ {
			j, err := decodeJob(records[i])
			if err != nil {
				return err
			}
			m, err := b.jobMessage(j)
			if err != nil {
				return err
			}
			more, after = visit(w, j, m), bytes.Clone(records[i].Key)
		}
		// The scheduler must not read these jobs again before their removal is applied.
		if err := w.commitAndWait(b.ctx); err != nil {
			return err
		}
	}
	return nil
}
