package broker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

func TestABridgeCreatesOnlyWhatAClientCould(t *testing.T) {
	fixed, extra, who := message.NewQueue("FIXED"), message.NewQueue("EXTRA"), &Principal{Name: "bridge"}
	scenario(t, func(r *rig) {
		c, w := r.connect(), r.NewWork()
		w.Send(who, c.message(fixed, "no right"), nil)
		w.Send(who, c.message(message.NewQueue("EXTRA,FIXED"), "composite"), nil)
		w.Send(who, c.message(orders, "fits"), nil)
		w.Send(nil, c.message(extra, "no room"), nil)
		r.must(ask(w.Commit).get())
		r.crash()
		r.equal(len(r.Destinations()), 2)
		r.equal([]bool{r.Barred(who, fixed), r.Barred(nil, extra), r.Barred(who, orders)}, []bool{true, true, false})
		r.holds(orders, "fits")
		dead := r.holds(dlq, "no right", "composite", "no room")
		for i, want := range []error{ErrDenied, ErrDenied, ErrLimit} {
			r.equal(strings.Contains(fmt.Sprint(property(dead[i].Message, "dlqDeliveryFailureCause")), want.Error()), true)
		}
	}, policy(func(p *config.Policy) { p.DeadLetter.Kind = config.DeadLetterIndividual }), func(o *Options) {
		o.Authorizer, o.Config.Limits.MaxDestinations = denying{"admin FIXED"}, 2
	})
}

func TestDemandWaitsForAQueueThatItMayNotCreate(t *testing.T) {
	fixed, who := message.NewQueue("FIXED"), &Principal{Name: "bridge"}
	scenario(t, func(r *rig) {
		bridge := &tapper{credit: 2}
		_, err := r.Tap(who, &want{Destination: fixed, NetworkSubscription: true}, "", bridge)
		r.must(err)
		r.equal(len(r.Destinations()), 0)
		c, w := r.connect(), r.NewWork()
		w.Send(nil, c.message(fixed, "creates"), nil)
		w.Send(who, c.message(fixed, "needs no admin"), nil)
		r.must(ask(w.Commit).get())
		r.equal(bridge.labels(), []string{"creates", "needs no admin"})
	}, func(o *Options) { o.Authorizer = denying{"admin FIXED"} })
}
