package activemq

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/bridge"
	"github.com/skeinmq/skein/demand"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/openwire"
)

// rig stands in for both the socket and the bridge.
type rig struct {
	*testing.T
	link   *Link
	out    bridge.Outlet
	sent   []openwire.Structure
	events []string
}

func (r *rig) Send(s openwire.Structure) {
	if m, reused := s.(*openwire.Message); reused {
		clone := *m
		s = &clone
	}
	r.sent = append(r.sent, s)
}

func (r *rig) note(format string, args ...any) {
	r.events = append(r.events, fmt.Sprintf(format, args...))
}
func (r *rig) Fail(cause error)  { r.note("fail %v", cause) }
func (r *rig) Close(cause error) { r.note("close %v", cause) }

func (r *rig) Advise(data message.Data, virtual bool) { r.note("advise %T %v", data, virtual) }
func (r *rig) Durables(all []*message.ConsumerInfo)   { r.note("durables %d", len(all)) }

func (r *rig) attach(peer message.BrokerInfo, out bridge.Outlet) (Demand, error) {
	r.note("attach %s", peer.Name)
	r.out = out
	return r, nil
}

func dialled(t *testing.T, c bridge.Connector) *rig {
	r := &rig{T: t}
	r.link = Dialled(r, message.BrokerInfo{ID: "id-east", Name: "east"}, c, r.attach)
	r.hear(&openwire.BrokerInfo{BrokerInfo: message.BrokerInfo{Name: "west"}})
	r.expect("attach west")
	return r
}

func (r *rig) hear(frame openwire.Structure) {
	r.Helper()
	if taken, err := r.link.Handle(frame); !taken || err != nil {
		r.Fatalf("Handle(%T) = %v, %v", frame, taken, err)
	}
}

func (r *rig) expect(events ...string) {
	r.Helper()
	if !slices.Equal(r.events, events) {
		r.Fatalf("got %q, want %q", r.events, events)
	}
	r.events = nil
}

// forward sends a batch, and returns the response that would confirm each message.
func (r *rig) forward(name string, count int) (responses []openwire.Response) {
	r.sent = nil
	r.out.Send(slices.Repeat([]*message.Message{{Destination: message.NewQueue("A")}}, count), func(err error) { r.note("%s %v", name, err) })
	for _, s := range r.sent {
		responses = append(responses, openwire.Response{Correlation: s.(*openwire.Message).CommandID})
	}
	return responses
}

func advisory(topic string) *openwire.Message {
	m := openwire.NewMessage(&message.Message{Destination: message.NewTopic(topic), Data: &message.ConsumerInfo{}})
	return &m
}

func TestADialledLinkLogsInAndAsksForTheDemandThatItsConnectorHeeds(t *testing.T) {
	r := dialled(t, bridge.Connector{Name: "wan", UserName: "ann", Password: "secret", Options: demand.Options{VirtualDemand: true}})
	if len(r.sent) != 5 {
		t.Fatalf("sent %d frames, want 5", len(r.sent))
	}
	self, login, consumer := r.sent[0].(*openwire.BrokerInfo), r.sent[1].(*openwire.ConnectionInfo), r.sent[4].(*openwire.ConsumerInfo)
	if !self.Network || self.ID != "id-east" || strings.Contains(self.NetworkProperties, "secret") {
		t.Errorf("introduced itself as %+v", self)
	}
	if login.ClientID != "wan_east_outbound" || login.UserName != "ann" || login.Password != "secret" {
		t.Errorf("logged in as %+v", login)
	}
	if want := "ActiveMQ.Advisory.Consumer.>,ActiveMQ.Advisory.VirtualDestination.Consumer.>"; consumer.Destination.Name != want {
		t.Errorf("subscribed to %s, want %s", consumer.Destination.Name, want)
	}
	if static := dialled(t, bridge.Connector{Options: demand.Options{StaticOnly: true}}); len(static.sent) != 4 {
		t.Errorf("a static bridge sent %d frames, want no subscription", len(static.sent))
	}
}

func TestABatchIsDoneOnlyWhenAllOfItIsConfirmed(t *testing.T) {
	r := dialled(t, bridge.Connector{})
	first, second, third := r.forward("first", 2), r.forward("second", 1), r.forward("third", 3)
	r.hear(&first[1])
	r.hear(&first[1])
	r.hear(&third[0])
	r.expect()
	gone := &openwire.Exception{Class: "org.apache.activemq.DestinationDoesNotExistException", Message: "temp-queue://ID:x:1"}
	r.hear(&openwire.ExceptionResponse{Response: second[0], Exception: gone})
	r.hear(&first[0])
	r.expect("second <nil>", "first <nil>")

	_, err := r.link.Handle(&openwire.ExceptionResponse{Response: third[1], Exception: &openwire.Exception{Class: "java.lang.SecurityException"}})
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "SecurityException") {
		t.Fatalf("a refusal gave %v", err)
	}
	r.link.Close(errors.New("cut"))
	r.forward("late", 1)
	r.expect("third cut", "close cut", "late cut")
}

func TestAdvisoriesBecomeDemandAndAreAcknowledgedBeforeTheWindowCloses(t *testing.T) {
	r := dialled(t, bridge.Connector{Duplex: true})
	r.hear(&openwire.MessageDispatch{Message: advisory(consumerTopics + "Queue.A")})
	r.hear(advisory(virtualTopics + "Topic.A"))
	r.hear(&openwire.BrokerSubscriptionInfo{Subscriptions: []*openwire.ConsumerInfo{nil, {}}})
	r.expect("advise *message.ConsumerInfo false", "advise *message.ConsumerInfo true", "durables 1")

	r.sent = nil
	for range advisoryPrefetch - 2 {
		r.hear(advisory(tempQueueTopic))
	}
	var acknowledged int32
	for _, s := range r.sent {
		acknowledged += s.(*openwire.MessageAck).Count
	}
	if acknowledged != advisoryPrefetch {
		t.Errorf("acknowledged %d of %d", acknowledged, advisoryPrefetch)
	}
}

func TestOnlyADuplexLinkLetsThePeerActAsAClient(t *testing.T) {
	for _, duplex := range []bool{false, true} {
		r := dialled(t, bridge.Connector{Duplex: duplex})
		for _, frame := range []openwire.Structure{&openwire.ConnectionInfo{}, advisory("NEWS")} {
			if taken, err := r.link.Handle(frame); taken == duplex || err != nil {
				t.Errorf("duplex %v: Handle(%T) = %v, %v", duplex, frame, taken, err)
			}
		}
	}
}

func TestPropertiesRoundTrip(t *testing.T) {
	want := bridge.Connector{Name: ` a\b=é ${x}`, Duplex: true, Compress: true, SyncDurable: true, Options: demand.Options{
		MessageTTL: -1, ConsumerTTL: 3, DecreasePriority: true, PriorityBase: -2, DynamicOnly: true, StaticOnly: true, VirtualDemand: true, Prefetch: 7,
		Included: []message.Destination{message.NewQueue("A.>"), message.NewTopic("B")},
		Static:   []message.Destination{message.NewQueue("C")}, Excluded: []message.Destination{message.NewTopic("D.*")},
	}}
	if got, err := ParseProperties(Properties("east", want)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestPropertiesAsJavaWritesThem(t *testing.T) {
	got, err := ParseProperties("#Fri Jan 02\nnetworkTTL=4\nexcludedDestinations=[]\nstaticallyIncludedDestinations=[topic\\://A?forceDurable\\=true, B]\n")
	if want := []message.Destination{message.NewTopic("A"), message.NewQueue("B")}; err != nil || got.Name != "NC" ||
		got.Options.ConsumerTTL != 4 || got.Options.Excluded != nil || !slices.Equal(got.Options.Static, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ParseProperties("password=secret\nprefetchSize=many"); !errors.Is(err, ErrProperties) ||
		!strings.Contains(err.Error(), "prefetchSize") || strings.Contains(err.Error(), "secret") {
		t.Errorf("a bad number gave %v", err)
	}
}
