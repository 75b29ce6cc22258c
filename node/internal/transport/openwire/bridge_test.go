package openwire

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/skeinmq/skein/bridge"
	"github.com/skeinmq/skein/bridge/activemq"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

func TestABridgeKeepsAMessagesPathButCannotVouchForAUser(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		r.server.options.Authenticate = onlyAnn
		var p *peer
		for _, id := range []string{"client", "bridge"} {
			if p = r.dial(id); id == "bridge" {
				p.write(&wire.BrokerInfo{BrokerInfo: message.BrokerInfo{ID: "west", Network: true}})
			}
			login := p.login(message.ConnectionInfo{UserName: "ann"})
			login.Password = "right"
			p.must(login)
			m := p.message(orders, id)
			m.Value.Route, m.Value.UserID = &message.Route{Path: []string{"west"}}, "root"
			p.must(m)
		}
		p.fill(message.Destination{Kind: message.TempQueue, Name: "gone:1"}, "a late reply must not end the bridge")
		p.fill(message.NewTopic("ActiveMQ.Advisory.Queue"), "nor must an advisory that a wildcard drew across")
		p.write(p.consumer(orders, 2))
		if path := p.receive("client", 0).Value.Path(); path != nil {
			r.Errorf("a client's message kept the path %q", path)
		}
		if m := p.receive("bridge", 0).Value; len(m.Path()) != 1 || m.UserID != "ann" {
			r.Errorf("a bridge's message has path %q and user %q", m.Path(), m.UserID)
		}
	})
}

func TestDialTellsSkeinFromActiveMQAndGivesUpOnAMutePeer(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		for provider, want := range map[string]string{"Skein": bridge.ErrSkein.Error(), "ActiveMQ": "which broker it is"} {
			ours, theirs := net.Pipe()
			result := make(chan error)
			go func() { result <- r.server.Dial(r.Context(), ours, bridge.Dial{}) }()
			r.newPeer("peer", theirs, provider)
			if err := <-result; err == nil || !strings.Contains(err.Error(), want) {
				r.Errorf("dialling %s: %v, want %q", provider, err, want)
			}
		}
	})
}

// demandLog is an activemq.Demand that reports its calls.
type demandLog chan string

func (d demandLog) Advise(data message.Data, _ bool)     { d <- fmt.Sprintf("%T", data) }
func (d demandLog) Durables(all []*message.ConsumerInfo) { d <- fmt.Sprint(len(all), " durable") }
func (d demandLog) Close(error)                          { d <- "closed" }

type noSecrets struct{}

func (noSecrets) Authorize(_ broker.Principal, _ broker.Right, d message.Destination) error {
	if strings.HasSuffix(d.Name, "SECRET") {
		return errors.New("it is secret")
	}
	return nil
}

func TestADuplexBridgeFromActiveMQStartsAtLoginWithItsUsersRights(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		subscriber := r.dial("s")
		subscriber.must(subscriber.login(message.ConnectionInfo{ClientID: "shop"}))
		for i, topic := range []string{"NEWS", "SECRET"} {
			durable := subscriber.consumer(message.NewTopic(topic), 1)
			durable.ID.Value, durable.SubscriptionName = int64(i), topic
			subscriber.must(durable)
		}
		subscriber.conn.Close()
		if err := r.broker.Reconfigure(r.broker.Config(), noSecrets{}); err != nil {
			r.Fatal(err)
		}
		log := make(demandLog, 10)
		r.server.attach = func(peer message.BrokerInfo, c bridge.Connector, _ string, may bridge.Permit, _ bridge.Outlet) (activemq.Demand, error) {
			log <- fmt.Sprint(c.Name, " from ", peer.Name, " ", may(orders, false), may(message.NewQueue("SECRET"), false))
			return log, nil
		}

		p := r.dial("bridge")
		p.write(&wire.BrokerInfo{BrokerInfo: message.BrokerInfo{Name: "west", Network: true, Duplex: true}, NetworkProperties: "name=wan\nsyncDurableSubs=true"})
		p.write(&wire.BrokerSubscriptionInfo{Subscriptions: []*wire.ConsumerInfo{{}}})
		if p.quiet(); len(log) > 0 {
			r.Fatalf("before the login: %s", <-log)
		}
		p.write(p.login(message.ConnectionInfo{}))
		if told := next[*wire.BrokerSubscriptionInfo](p).Subscriptions; len(told) != 1 || told[0].SubscriptionName != "NEWS" || told[0].ClientID != "shop" {
			r.Errorf("the peer was told of %+v", told)
		}
		advisory := p.message(next[*wire.ConsumerInfo](p).Destination, "")
		advisory.Value.Data = &message.ConsumerInfo{}
		p.write(advisory)
		p.fill(orders, "inbound")
		p.conn.Close()

		synctest.Wait()
		close(log)
		var got []string
		for call := range log {
			got = append(got, call)
		}
		if want := "wan from west true false, 1 durable, *message.ConsumerInfo, closed"; strings.Join(got, ", ") != want {
			r.Errorf("got %q, want %s", got, want)
		}
	})
}

func TestALinkHearsAPeerThatWritesBeforeItReads(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		var outlet bridge.Outlet
		r.server.attach = func(_ message.BrokerInfo, _ bridge.Connector, _ string, _ bridge.Permit, out bridge.Outlet) (activemq.Demand, error) {
			outlet = out
			return make(demandLog, 10), nil
		}
		p := r.dial("bridge")
		p.write(&wire.BrokerInfo{BrokerInfo: message.BrokerInfo{Name: "west", Network: true, Duplex: true}})
		p.write(p.login(message.ConnectionInfo{}))
		next[*wire.ConsumerInfo](p)

		p.deaf <- struct{}{}
		defer close(p.deaf)
		for range 3 {
			outlet.Send([]*message.Message{p.message(orders, strings.Repeat("x", 5<<20)).Value}, func(error) {})
			synctest.Wait()
		}
		for range 3 {
			p.ask(p.message(orders, "inbound"))
		}
		if depth := r.depth(orders); depth != 3 {
			r.Errorf("%d of 3 messages came in", depth)
		}
	})
}
