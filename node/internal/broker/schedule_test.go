package broker

import (
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

func TestScheduledMessagesComeOnTimeAcrossATakeover(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.send(orders, "tick", with(propertyDelay, "1000"), with(propertyPeriod, int64(10_000)), with(propertyRepeat, int32(2)), lives(time.Second))
		tx := c.Begin()
		c.post(tx, c.message(orders, "once", with(propertyDelay, int64(5000))))
		r.must(ask(tx.Commit).get())
		r.equal(r.Totals().Scheduled, 2)
		r.crash()
		in := r.connect().consume(orders)
		ids := map[message.ID]bool{}
		for _, step := range []struct {
			wait time.Duration
			want []string
		}{{900, nil}, {100, []string{"tick"}}, {3800, nil}, {200, []string{"once"}}, {6000, []string{"tick"}}, {10_000, []string{"tick"}}, {100_000, nil}} {
			r.pass(step.wait * time.Millisecond)
			for _, d := range in.expect(step.want...) {
				r.equal(property(d.Message, propertyDelay), nil)
				ids[d.Message.ID] = true
				in.ack(AckConsumed, d)
			}
		}
		r.equal(len(ids), 4)
		r.empty()
	})
}

func TestManyJobsThatAreDueTogetherKeepTheirOrder(t *testing.T) {
	scenario(t, func(r *rig) {
		r.connect().fill(orders, 0, 600, with(propertyDelay, int64(50)))
		r.pass(50 * time.Millisecond)
		r.holds(orders, numbers(0, 600)...)
	})
}

func TestACronJobRunsUntilItIsRemoved(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		c.send(orders, "hourly", with(propertyCron, "0 * * * *"))
		c.send(orders, "distant", with(propertyDelay, int64(1e10)))
		r.pass(3 * time.Hour)
		job := property(r.holds(orders, "hourly", "hourly", "hourly")[2].Message, propertyJobID)
		action := func(name string) option { return with("AMQ_SCHEDULER_ACTION", name) }
		c.send(schedulerTopic, "", action("BROWSE"), func(m *message.Message) { m.ReplyTo = other })
		r.holds(other, "hourly", "distant")
		r.refused(c.try(schedulerTopic, "", action("REMOVE")), ErrInvalidMessage)
		c.send(schedulerTopic, "", action("REMOVE"), with(propertyJobID, job))
		r.pass(3 * time.Hour)
		r.holds(orders)
		left, err := r.Scheduled(r.t.Context(), 10)
		r.must(err)
		r.equal([]any{len(left), left[0].Message.CorrelationID}, []any{1, "distant"})
		c.send(schedulerTopic, "", action("REMOVEALL"))
		r.empty()
	})
}

func TestWithoutSchedulerSupportAMessageComesAtOnce(t *testing.T) {
	scenario(t, func(r *rig) {
		r.connect().send(orders, "now", with(propertyDelay, int64(5000)))
		r.holds(orders, "now")
	}, func(o *Options) { o.Config.SchedulerSupport = false })
}

func TestRepeatsWaitForSpace(t *testing.T) {
	scenario(t, func(r *rig) {
		r.connect().send(orders, "again", with(propertyRepeat, int32(9)))
		r.pass(time.Minute)
		r.equal(r.view(orders).Depth, 2)
		in, delivered := r.connect().consume(orders), 0
		for range 10 {
			delivered += len(in.drain())
			r.pass(repeatPause)
		}
		r.equal(delivered, 10)
		r.empty()
	}, small)
}
