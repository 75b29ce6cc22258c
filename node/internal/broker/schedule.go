package broker

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/skeinmq/skein/proto/message"
)

// The properties that schedule a message.
const (
	schedulePrefix = "AMQ_SCHEDULED_"
	propertyDelay  = schedulePrefix + "DELAY"
	propertyPeriod = schedulePrefix + "PERIOD"
	propertyRepeat = schedulePrefix + "REPEAT"
	propertyCron   = schedulePrefix + "CRON"
	propertyJobID  = "scheduledJobId"
)

// maxScheduleValue is a century of milliseconds, which keeps sums far from overflow.
const maxScheduleValue = 100 * 365 * 24 * 3600 * 1000

// schedule is a series of deliveries: one after delay, then repeat more, a period apart.
// With cron a series begins at each of its times, otherwise when the message is accepted.
type schedule struct {
	delay, period int64 // milliseconds
	repeat        int64 // -1 is for ever
	cron          cron.Schedule
}

var cronParser = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

// scheduleOf reports whether a message that arrives is to be scheduled, and how.
func (b *Broker) scheduleOf(m *message.Message) (schedule, bool, error) {
	if !bytes.Contains(m.Properties, []byte(schedulePrefix)) || !b.Config().SchedulerSupport {
		return schedule{}, false, nil
	}
	// A message that was scheduled once and is sent on as it was received is not scheduled again.
	if _, ran := m.Properties.Get(propertyJobID); ran {
		return schedule{}, false, nil
	}
	return parseSchedule(m.Properties)
}

func parseSchedule(properties message.Properties) (s schedule, scheduled bool, err error) {
	for _, field := range []struct {
		name  string
		value *int64
		least int64
	}{{propertyDelay, &s.delay, 0}, {propertyPeriod, &s.period, 0}, {propertyRepeat, &s.repeat, -1}} {
		v, found := properties.Get(field.name)
		if !found {
			continue
		}
		n, ok := v.Int()
		if text, isText := v.Text(); isText {
			n, err = strconv.ParseInt(strings.TrimSpace(text), 10, 64)
			ok = err == nil
		}
		if !ok || n < field.least || n > maxScheduleValue {
			return s, false, fmt.Errorf("%w: %s is %v; give a whole number from %d to %d", ErrInvalidMessage, field.name, v.Any(), field.least, int64(maxScheduleValue))
		}
		*field.value = n
	}
	if v, found := properties.Get(propertyCron); found {
		if s.cron, err = parseCron(v); err != nil {
			return s, false, fmt.Errorf("%w: %s is %q: %w; give minute, hour, day, month and weekday, as in \"0 * * * *\"", ErrInvalidMessage, propertyCron, v.Any(), err)
		}
	}
	if s.repeat < 0 && s.period == 0 {
		return s, false, fmt.Errorf("%w: %s is -1, which repeats for ever; give a %s too", ErrInvalidMessage, propertyRepeat, propertyPeriod)
	}
	return s, s.delay > 0 || s.repeat != 0 || s.cron != nil, nil
}

func parseCron(v message.Value) (cron.Schedule, error) {
	text, _ := v.Text()
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	if strings.Contains(text, "=") { // ActiveMQ has no such prefix, and the parser panics on a bad one
		return nil, errors.New("it cannot name a time zone")
	}
	times, err := cronParser.Parse(text)
	if err == nil && times.Next(time.Now()).IsZero() {
		return nil, errors.New("no day matches it")
	}
	return times, err
}

// first returns when a series that is asked for at now begins to deliver, or 0 for never.
func (s schedule) first(now int64) int64 {
	if s.cron == nil {
		return now + s.delay
	}
	next := s.cron.Next(time.UnixMilli(now))
	if next.IsZero() {
		return 0
	}
	return next.UnixMilli() + s.delay
}

// after returns the delivery that follows one that was due, or 0 for none, and the repeats left then.
func (s schedule) after(due, now, left int64) (next, stillLeft int64) {
	switch {
	case left != 0:
		if next = due + s.period; next < now { // the broker was down: do not catch up in a burst
			next = now + s.period
		}
		return next, max(left-1, -1)
	case s.cron != nil:
		return s.first(now), s.repeat
	}
	return 0, 0
}
