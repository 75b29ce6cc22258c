package config

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheDefaultBrokerIsValidAndOnLoopback(t *testing.T) {
	b := Default()
	if err := b.Validate(); err != nil {
		t.Fatal(err)
	}
	listeners := must(b.Listeners())
	wantSame(t, []string{listeners[0].Addr, listeners[1].Addr}, []string{"127.0.0.1:61616", "127.0.0.1:61613"})
	wantSame(t, b.Virtual(), []VirtualDestination{{Kind: VirtualTopic, Name: "VirtualTopic.>", Prefix: "Consumer.*."}})
}

func TestTheMostSpecificPolicyWinsInAnyOrder(t *testing.T) {
	b := Default()
	for _, pattern := range []string{"", ">", "A.>", "A.*", "A.B", "A.B.>", "*.C", "A"} {
		b.Policies = append(b.Policies, Policy{Queue: pattern})
	}
	b.Policies = append(b.Policies, Policy{TempQueue: true})
	for range 2 {
		for name, want := range map[string]string{"Z": ">", "A": "A", "A.B": "A.B", "A.C": "A.*", "A.B.C": "A.B.>", "A.C.D": "A.>", "Z.C": "*.C"} {
			if got := b.QueuePolicy(name).Queue; got != want {
				t.Errorf("%s has the policy %q, want %q", name, got, want)
			}
		}
		wantSame(t, *b.TopicPolicy("A"), Policy{})
		wantSame(t, *b.PolicyFor(Destination{Name: "A", Temporary: true}), Policy{TempQueue: true})
		slices.Reverse(b.Policies)
	}
	wantSame(t, *Default().QueuePolicy("A"), NewPolicy())
}

func TestDeadLetterTargets(t *testing.T) {
	s := NewPolicy().DeadLetter
	target := func(from Destination, subscriber string) string {
		if d, ok := s.Target(from, subscriber); ok {
			return d.String()
		}
		return "nowhere"
	}
	wantSame(t, target(Topic("T"), ""), "queue://ActiveMQ.DLQ")
	s.Kind, s.DestinationPerDurableSubscriber, s.UseQueueForTopicMessages = DeadLetterIndividual, true, false
	wantSame(t, target(Queue("Q"), ""), "queue://ActiveMQ.DLQ.Queue.Q")
	wantSame(t, target(Topic("T"), "app.audit"), "topic://ActiveMQ.DLQ.Topic.T.app.audit")
	s.Kind = DeadLetterDiscard
	wantSame(t, target(Queue("Q"), ""), "nowhere")
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]Size{"7": 7, "1mb": MiB, "512 kb": 512 * KiB, " 2 GB ": 2 * GiB, "1.5g": 1536 * MiB, "64Mi": 64 * MiB} {
		wantSame(t, must(parseSize(text)), want)
		wantSame(t, must(parseSize(want.String())), want)
	}
	for _, text := range []string{"", "mb", "-1", "1,000", "1,5gb", "1.000", "1 parsec", "9999999999tb", "NaN"} {
		if got, err := parseSize(text); err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}

func TestListenerOptions(t *testing.T) {
	b := Default()
	b.TransportConnectors = []TransportConnector{{Name: "s", URI: "Auto+NIO+SSL://[::1]:5?wireformat.maxFrameSize=1mb&transport.needClientAuth=true" +
		"&transport.enabledProtocols=TLSv1.3&transport.defaultHeartBeat=5000%2C0&useInactivityMonitor=false"}}
	wantSame(t, must(b.Listeners()), []Listener{{
		Name: "s", Scheme: "auto+nio+ssl", Protocol: ProtocolAuto, Addr: "[::1]:5", TLS: true,
		MaximumConnections: b.Limits.MaxConnections, MaxFrameSize: MiB, HandshakeTimeout: b.Limits.HandshakeTimeout,
		TightEncoding: true, CacheEnabled: true, DefaultHeartBeat: [2]time.Duration{5 * time.Second, 0},
		NeedClientAuth: true, MinTLSVersion: tls.VersionTLS13,
	}})
}

func TestDiscovery(t *testing.T) {
	for uri, want := range map[string]string{
		"static:(tcp://a:1, ssl://b:2?socket.verifyHostName=false)":         "static [[tcp://a:1] [ssl://b:2]] 1s 30s 2",
		"static://(nio://a:1)?useExponentialBackOff=false":                  "static [[tcp://a:1]] 1s 30s 1",
		"static:tcp://a:1?maxReconnectDelay=500":                            "static [[tcp://a:1]] 500ms 500ms 2",
		"masterslave:(tcp://a:1,tcp://b:1)?initialReconnectDelay=200":       "static [[tcp://a:1 tcp://b:1]] 200ms 30s 2",
		"static:(failover:(tcp://a:1,tcp://b:1)?randomize=false,tcp://c:1)": "static [[tcp://a:1 tcp://b:1] [tcp://c:1]] 1s 30s 2",
		"static:failover:(tcp://a:1,tcp://b:1)?maxReconnectAttempts=0":      "static [[tcp://a:1 tcp://b:1]] 1s 30s 2",
		"gossip://default?backOffMultiplier=3":                              "gossip [] 1s 30s 3",
	} {
		c := NewNetworkConnector("wan", uri)
		d := must(c.Discovery())
		if got := fmt.Sprint(d.Kind, " ", d.Peers, d.InitialReconnectDelay, d.MaxReconnectDelay, d.BackOffMultiplier); got != want {
			t.Errorf("%s is %q, want %q", uri, got, want)
		}
	}
}

func TestSecretsDoNotPrint(t *testing.T) {
	b := site()
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %s", b, b, b, must(json.Marshal(b)))
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "broker", b, "password", b.NetworkConnectors[0].Password)
	if strings.Contains(out.String(), "from-a-file") {
		t.Errorf("the password is in %s", &out)
	}
}
