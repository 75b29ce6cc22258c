package broker

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/skeinmq/skein/proto/message"
)

// schedulerTopic takes the requests with which ActiveMQ's clients list and cancel scheduled messages.
var schedulerTopic = message.NewTopic("ActiveMQ.Scheduler.Management")

// maxListed bounds the answer to one BROWSE.
const maxListed = 10_000

type scheduleRequest struct {
	action, job string
	from, until int64
}

func parseScheduleRequest(m *message.Message) (scheduleRequest, error) {
	text := func(name string) string {
		if v, found := m.Properties.Get(name); found {
			return fmt.Sprint(v.Any())
		}
		return ""
	}
	r := scheduleRequest{action: text("AMQ_SCHEDULER_ACTION"), job: text(propertyJobID)}
	from, fromErr := strconv.ParseInt(cmp.Or(text("ACTION_START_TIME"), "0"), 10, 64)
	until, untilErr := strconv.ParseInt(cmp.Or(text("ACTION_END_TIME"), strconv.FormatInt(math.MaxInt64, 10)), 10, 64)
	r.from, r.until = from, until
	switch {
	case fromErr != nil || untilErr != nil:
		return r, fmt.Errorf("%w: give ACTION_START_TIME and ACTION_END_TIME in Unix milliseconds", ErrInvalidMessage)
	case r.action == "BROWSE" && !m.ReplyTo.IsZero(), r.action == "REMOVE" && r.job != "", r.action == "REMOVEALL":
		return r, nil
	}
	return r, fmt.Errorf("%w: set AMQ_SCHEDULER_ACTION to BROWSE with a JMSReplyTo, REMOVE with a %s, or REMOVEALL", ErrInvalidMessage, propertyJobID)
}

func (r scheduleRequest) matches(v ScheduledView) bool {
	due := v.Due.UnixMilli()
	return due >= r.from && due <= r.until && (r.action != "REMOVE" || v.Message.ID.String() == r.job)
}

// manageSchedule carries out a request, at once even within a transaction. It reaches
// only messages for destinations that the client may read (BROWSE) or write.
func (p *Producer) manageSchedule(s send) {
	c, b := p.conn, p.conn.b
	request, err := parseScheduleRequest(s.message)
	right := Write
	if err == nil && request.action == "BROWSE" {
		right = Read
		_, err = p.resolve(s.message.ReplyTo)
	}
	if err != nil {
		p.refuse(s, err)
		return
	}
	if s.tx != nil {
		defer s.tx.arrived(nil, nil)()
	}
	match := func(v ScheduledView) bool {
		return request.matches(v) && (c.who == nil || b.Authorize(*c.who, right, v.Message.Destination) == nil)
	}
	running := b.spawn(func() {
		if right == Read {
			err = b.listSchedule(match, s.message.ReplyTo)
		} else {
			_, err = b.Unschedule(b.ctx, match)
		}
		c.finished(s.weight, s.done, err)
	})
	if !running {
		c.finished(s.weight, s.done, ErrClosed)
	}
}

func (b *Broker) listSchedule(match func(ScheduledView) bool, to message.Destination) error {
	listed := 0
	return b.eachJob(b.ctx, func(w *batch, j job, m *message.Message) bool {
		if match(j.view(m)) {
			setProperty(m, propertyJobID, m.ID.String())
			m.OriginalDestination, m.Destination = m.Destination, to
			m.ID, m.Persistent, m.Expiration = message.ID{}, false, 0
			b.identify(m)
			w.routeAlways(m)
			listed++
		}
		return listed < maxListed
	})
}
