package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/message"
)

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	scenario(t, func(r *rig) {
		c := r.connect()
		open := func(info want) error {
			_, err := c.tryOpen(info, ConsumerOptions{})
			return err
		}
		for _, tc := range []struct {
			got, want error
			mentions  string
		}{
			{c.try(message.Destination{}, ""), ErrInvalidDestination, "none was named"},
			{c.try(message.NewQueue("A,,B"), ""), ErrInvalidDestination, "empty"},
			{c.try(message.Destination{Kind: message.TempQueue, Name: "A.>"}, ""), ErrInvalidDestination, "wildcard"},
			{c.try(message.NewQueue(strings.Repeat("n", 65)), ""), ErrInvalidDestination, "maxDestinationNameLength"},
			{c.try(message.NewQueue("A,B,C,D"), ""), ErrLimit, "maxCompositeMembers"},
			{c.try(message.NewQueue("A,topic://ActiveMQ.Advisory.Connection"), ""), ErrDenied, "only the broker"},
			{c.try(orders, "", with("a", true), with("b", true), with("c", true)), ErrLimit, "maxHeaders"},
			{c.try(orders, "", func(m *message.Message) { m.Properties = []byte{0, 0, 0, 1, 9} }), ErrInvalidMessage, "properties"},
			{c.try(orders, "", with(propertyDelay, "soon")), ErrInvalidMessage, propertyDelay},
			{c.try(orders, "", with(propertyDelay, int64(-1))), ErrInvalidMessage, propertyDelay},
			{c.try(orders, "", with(propertyRepeat, int32(-1))), ErrInvalidMessage, propertyPeriod},
			{c.try(orders, "", with(propertyCron, "TZ=UTC")), ErrInvalidMessage, propertyCron},
			{c.try(orders, "", with(propertyCron, "TZ=a\tb\tc\td\te")), ErrInvalidMessage, propertyCron},
			{c.try(orders, "", with(propertyCron, "0 0 30 2 *")), ErrInvalidMessage, "no day"},
			{open(want{Destination: orders, Selector: "n >"}), ErrInvalidSelector, "n >"},
			{open(want{Destination: orders, Prefetch: -1}), ErrIllegalState, "prefetch"},
			{open(want{Destination: prices, Browser: true}), ErrInvalidDestination, "browsed"},
			{open(want{Destination: message.NewTopic("PRICES::")}), ErrInvalidDestination, "ADDRESS::SUBSCRIPTION"},
			{c.try(message.NewQueue("A,B,C"), ""), ErrLimit, "maxDestinations"},
		} {
			r.refused(tc.got, tc.want)
			if !strings.Contains(tc.got.Error(), tc.mentions) {
				r.t.Errorf("%q does not mention %q", tc.got, tc.mentions)
			}
		}
		c.send(message.NewQueue("A"), "unharmed")
		r.holds(message.NewQueue("A"), "unharmed")
	}, func(o *Options) {
		limits := &o.Config.Limits
		limits.MaxDestinationNameLength, limits.MaxCompositeMembers, limits.MaxHeaders, limits.MaxDestinations = 64, 3, 2, 2
	})
}

// denying refuses the listed "right destination" pairs to everyone.
type denying []string

func (d denying) Authorize(_ Principal, right Right, to message.Destination) error {
	for _, each := range d {
		if each == right.String()+" "+to.Name {
			return fmt.Errorf("no right to %s", each)
		}
	}
	return nil
}

func TestEveryMemberAndEveryMatchIsAuthorized(t *testing.T) {
	scenario(t, func(r *rig) {
		c, operator := r.connect(), r.connectAs(message.ConnectionInfo{}, ConnectOptions{Trusted: true})
		r.refused(c.try(message.NewQueue("ORDERS,SECRET"), "refused"), ErrDenied)
		r.refused(c.try(message.NewQueue("FIXED"), "would create"), ErrDenied)
		r.equal(len(r.Destinations()), 0)
		operator.send(message.NewQueue("FIXED,SECRET"), "existing")
		c.send(message.NewQueue("FIXED"), "allowed")
		r.refused(c.RemoveDestination(message.NewQueue("FIXED")), ErrDenied)
		_, err := c.tryOpen(want{Destination: message.NewQueue("ORDERS,SECRET")}, ConsumerOptions{})
		r.refused(err, ErrDenied)
		c.open(want{Destination: message.NewQueue("*"), Browser: true, Prefetch: 9}).expect("existing", "allowed")
		c.consume(message.NewQueue("*")).expect("existing", "allowed")

		everything := want{Destination: message.NewTopic("*"), SubscriptionName: "all", Prefetch: 9}
		r.named("shop").open(everything)
		r.settle()
		r.crash()
		r.connectAs(message.ConnectionInfo{}, ConnectOptions{Trusted: true}).send(message.NewTopic("SECRET,PRICES"), "news")
		r.named("shop").open(everything).expect("news")
	}, func(o *Options) { o.Authorizer = denying{"read SECRET", "write SECRET", "admin FIXED"} })
}

// secretive lets only the group "admins" read SECRET.
type secretive struct{}

func (secretive) Authorize(who Principal, right Right, d message.Destination) error {
	if right == Read && d.Name == "SECRET" && !slices.Contains(who.Groups, "admins") {
		return errors.New("only admins read it")
	}
	return nil
}

func TestAWildcardSubscriptionLendsNobodyItsRights(t *testing.T) {
	scenario(t, func(r *rig) {
		admin := r.connectAs(message.ConnectionInfo{}, ConnectOptions{Principal: Principal{Groups: []string{"admins"}}})
		guest, first, second := r.connect(), message.NewQueue("*::first"), message.NewQueue("*::second")
		held := admin.consume(first)
		_, err := guest.tryOpen(want{Destination: first}, ConsumerOptions{})
		r.refused(err, ErrDenied)
		admin.consume(second).Close(SeenNone)
		inherited := guest.consume(second)
		admin.send(message.NewTopic("SECRET,PRICES"), "news")
		inherited.expect("news")
		held.Close(SeenNone)
		_, err = guest.tryOpen(want{Destination: first}, ConsumerOptions{})
		r.refused(err, ErrDenied)
	}, func(o *Options) { o.Authorizer = secretive{} })
}

func TestReconfigureAppliesRightsPoliciesAndDestinations(t *testing.T) {
	scenario(t, func(r *rig) {
		var evicted error
		r.connectAs(message.ConnectionInfo{}, ConnectOptions{Evicted: func(cause error) { evicted = cause }}).consume(other)
		c := r.connect()
		subscriber := c.consume(message.NewTopic(">"))
		c.fill(orders, 0, 2)
		c.send(prices, "seen")
		c.send(other, "allowed")

		next := Options{Config: config.Default()}
		small(&next)
		next.Config.Destinations = []config.Destination{config.Queue("DECLARED")}
		r.must(r.Reconfigure(next.Config, denying{"read OTHER", "write OTHER", "read PRICES"}))
		r.refused(evicted, ErrDenied)
		r.refused(c.try(other, "no longer"), ErrDenied)
		c.send(prices, "unseen")
		subscriber.expect("seen")
		r.view(message.NewQueue("DECLARED"))
		held := c.post(nil, c.message(orders, "2"))
		r.refused(held.get(), errUnanswered)

		r.must(r.Reconfigure(config.Default(), nil))
		r.pass(time.Second)
		r.must(held.get())
		c.send(prices, "seen again")
		subscriber.expect("seen again")
	})
}

func TestTheSenderIsNamedByTheBrokerAndNotByTheMessage(t *testing.T) {
	scenario(t, func(r *rig) {
		claim := []option{with("JMSXUserID", "admin"), func(m *message.Message) { m.UserID = "admin" }}
		r.connectAs(message.ConnectionInfo{ClientID: "till"}, ConnectOptions{Principal: Principal{Name: "shop"}}).send(orders, "client", claim...)
		r.connectAs(message.ConnectionInfo{}, ConnectOptions{Network: true}).send(orders, "bridge", claim...)
		got := r.holds(orders, "client", "bridge")
		m := got[0].Message
		r.equal([]any{m.UserID, property(m, "JMSXUserID"), property(m, "JMSXAppID"), got[1].Message.UserID}, []any{"shop", nil, "till", "admin"})
	}, func(o *Options) { o.Config.PopulateJMSXUserID, o.Config.PopulateJMSXAppID = true, true })
}
