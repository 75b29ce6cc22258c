package gossip

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// testKey keeps apart the pools of tests that are given each other's former ports.
func testKey(t *testing.T) []byte { return fmt.Appendf(nil, "%-32.32s", t.Name()) }

func start(t *testing.T, cfg Config) *Pool {
	t.Helper()
	cfg.Listen = "127.0.0.1:0"
	if cfg.probeInterval == 0 {
		cfg.probeInterval = 100 * time.Millisecond
	}
	if cfg.Key == nil {
		cfg.Key = testKey(t)
	}
	p, err := Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.stop(false) })
	return p
}

// await relies on the change feed alone, so a change that is not signalled fails it.
func await(t *testing.T, p *Pool, what string, condition func() bool) {
	t.Helper()
	for deadline := time.After(time.Minute); ; {
		changed := p.Changed()
		if condition() {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("waited in vain until %s; members: %+v", what, p.Members())
		}
	}
}

func TestNodesLearnOfBrokersMastersAndDepartures(t *testing.T) {
	t.Parallel()
	west := start(t, Config{Node: "west", Broker: "west"})
	west.Announce("w", "")
	var east []*Pool
	for i := range 2 {
		p := start(t, Config{
			Node: fmt.Sprint("east-", i), Broker: "east", Join: []string{west.Address()},
			AdminURL: "http://0.0.0.0:8161", ClientURLs: []string{fmt.Sprint("tcp://0.0.0.0:6161", i)},
		})
		p.Announce("e", fmt.Sprint("raft-", i))
		east = append(east, p)
	}
	east[1].SetMaster(true, nil)
	want := []Broker{{ID: "e", Name: "east", HasMaster: true, URLs: []string{"tcp://127.0.0.1:61611", "tcp://127.0.0.1:61610"}}}
	await(t, west, "west knows east", func() bool {
		members := west.Members()
		return reflect.DeepEqual(west.Brokers(), want) && members[0].AdminURL == "http://127.0.0.1:8161"
	})
	await(t, east[0], "east-0 knows its peer and west", func() bool {
		return slices.Equal(east[0].RaftAddresses(), []string{"raft-1"}) && reflect.DeepEqual(east[0].Brokers(), []Broker{{ID: "w", Name: "west"}})
	})

	if err := errors.Join(east[0].Close(), east[1].stop(false)); err != nil {
		t.Fatal(err)
	}
	await(t, west, "east is gone", func() bool { return len(west.Brokers()) == 0 })
}

func TestACrashedNodeIsKnownAtItsNewAddressBeforeItIsDeclaredDead(t *testing.T) {
	t.Parallel()
	const never = time.Hour
	seed := start(t, Config{Node: "a", Broker: "east", probeInterval: never})
	config := Config{Node: "b", Broker: "east", Join: []string{seed.Address()}}
	before := start(t, config)
	await(t, seed, "b has joined", func() bool { return len(seed.Members()) == 2 })
	for started := time.Now().UnixMilli(); time.Now().UnixMilli() == started; {
		time.Sleep(time.Millisecond)
	}
	after := start(t, config) // while the old port is still taken
	if err := before.stop(false); err != nil {
		t.Fatal(err)
	}
	await(t, seed, "b has moved", func() bool {
		members := seed.Members()
		return len(members) == 2 && members[1].Address == after.Address()
	})
}

func TestASeedsNameMayResolveLater(t *testing.T) {
	t.Parallel()
	seed := start(t, Config{Node: "a", Broker: "east"})
	_, port, _ := net.SplitHostPort(seed.Address())
	var published atomic.Bool
	lookups := make(chan struct{})
	p := start(t, Config{Node: "b", Broker: "east", Join: []string{"seed.test:" + port},
		lookup: func(context.Context, string) ([]netip.Addr, error) {
			if published.Load() {
				return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
			}
			select {
			case lookups <- struct{}{}:
			default:
			}
			return nil, errors.New("no such host")
		}})
	<-lookups
	<-lookups
	select {
	case <-p.Settled():
		t.Error("settled before any seed answered")
	default:
	}
	published.Store(true)
	await(t, p, "the seed is known", func() bool { return len(p.Members()) == 2 })
	select {
	case <-p.Settled():
	case <-time.After(time.Minute):
		t.Error("not settled after the seed answered")
	}
}

func TestANodeWithoutTheKeyStaysOut(t *testing.T) {
	t.Parallel()
	seed := start(t, Config{Node: "a", Broker: "east"})
	for _, key := range [][]byte{{}, bytes.Repeat([]byte{1}, 32)} {
		p := start(t, Config{Node: "b", Broker: "east", Key: key})
		if err := p.join(t.Context(), seed.Address()); err == nil || len(seed.Members()) != 1 {
			t.Errorf("join with a key of %d bytes: %v; members: %+v", len(key), err, seed.Members())
		}
	}
}

func TestTheAdvertisedHostIsPublished(t *testing.T) {
	t.Parallel()
	p := start(t, Config{Node: "a", Broker: "east", Advertise: "mq1.test:7946", ClientURLs: []string{"tcp://0.0.0.0:61616", "ssl://other.test:61617"},
		lookup: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("::1"), netip.MustParseAddr("127.0.0.2")}, nil
		}})
	self := p.Members()[0]
	if self.Address != "127.0.0.2:7946" || !slices.Equal(self.ClientURLs, []string{"tcp://mq1.test:61616", "ssl://other.test:61617"}) {
		t.Errorf("self = %+v", self)
	}
}

func TestConfigIsChecked(t *testing.T) {
	for want, cfg := range map[string]Config{
		"--cluster-insecure": {Node: "a", Listen: "0.0.0.0:7946"},
		"skein tls init":     {Node: "a", Listen: "mq1.test:7946"},
		"--gossip:":          {Node: "a", Listen: "127.0.0.1"},
		"--gossip-advertise": {Node: "a", Listen: "127.0.0.1:0", Advertise: "host:http"},
		"--join":             {Node: "a", Listen: "127.0.0.1:0", Join: []string{"tcp://host:1"}},
		"3 bytes":            {Node: "a", Listen: "127.0.0.1:0", Key: []byte("abc")},
		"--node":             {Listen: "127.0.0.1:0"},
	} {
		if err := cfg.validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("validate(%+v) = %v, want %q", cfg, err, want)
		}
	}
	for _, cfg := range []Config{
		{Node: "a", Listen: ":7946", Insecure: true, Join: []string{"mq1", "::1", "[::1]:1"}},
		{Node: "a", Listen: ":7946", Key: testKey(t)},
		{Node: "a", Listen: "localhost:7946"},
	} {
		if err := cfg.validate(); err != nil {
			t.Errorf("validate(%+v) = %v", cfg, err)
		}
	}
}

func TestReadKey(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	for text, size := range map[string]int{"MDEyMzQ1Njc4OWFiY2RlZg==\r\n": 16, "c2hvcnQ=": 0, "not base64": 0} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if key, err := ReadKey(file); len(key) != size || (err == nil) != (size > 0) {
			t.Errorf("ReadKey(%q) = %d bytes, %v", text, len(key), err)
		}
	}
}

func TestLongDescriptionsFit(t *testing.T) {
	host := "skein-production-0.skein-production-headless.messaging-infrastructure.svc.cluster.local"
	m := Member{Node: host, Broker: "east", GroupID: "0123456789abcdef01234567", RaftAddress: host + ":7000", AdminURL: "https://" + host + ":8161"}
	for port := range 4 {
		m.ClientURLs = append(m.ClientURLs, fmt.Sprintf("ssl://%s:6161%d", host, port))
	}
	whole := m
	for range 40 {
		m.ClientURLs = append(m.ClientURLs, "tcp://"+rand.Text()+":1")
	}
	for _, in := range []Member{whole, m} {
		meta, err := in.encode()
		if err != nil || len(meta) > 512 {
			t.Fatalf("encode = %d bytes, %v", len(meta), err)
		}
		out, err := decodeMember(meta)
		if out.ClientURLs = out.ClientURLs[:4]; err != nil || !reflect.DeepEqual(out, whole) {
			t.Errorf("decoded %+v, %v", out, err)
		}
	}
	for _, meta := range []string{"", "x", "j{", "zzz"} {
		if _, err := decodeMember([]byte(meta)); err == nil {
			t.Errorf("%q was decoded", meta)
		}
	}
}

func TestBrokersAreToldApartByIdentityAndTheLatestMasterIsFirst(t *testing.T) {
	self := Member{Node: "a", Broker: "localhost", GroupID: "1", Address: "a"}
	got := brokersOf([]Member{
		self,
		{Node: "b", Broker: "localhost", GroupID: "2", Master: true, Since: 1, ClientURLs: []string{"dead"}},
		{Node: "c", Broker: "localhost", GroupID: "2", Master: true, Since: 2, ClientURLs: []string{"live"}},
		{Node: "d", Broker: "localhost", ClientURLs: []string{"unformed"}},
	}, self)
	if want := []Broker{{ID: "2", Name: "localhost", URLs: []string{"live", "dead"}, HasMaster: true}}; !reflect.DeepEqual(got, want) {
		t.Errorf("brokers = %+v, want %+v", got, want)
	}
}
