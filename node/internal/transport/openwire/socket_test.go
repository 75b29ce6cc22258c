package openwire

import (
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

func TestABadRequestGetsItsExceptionAndLeavesTheConnectionUsable(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		p := r.connect("c")
		selective := p.consumer(orders, 1)
		selective.Selector = "colour ="
		p.refused(selective, "InvalidSelectorException", "")
		p.refused(p.consumer(message.Destination{}, 1), "InvalidDestinationException", "")
		p.refused(p.message(message.Destination{Kind: message.TempQueue, Name: "gone:1"}, ""), "InvalidDestinationException", "")
		p.refused(&wire.SessionInfo{ID: wire.Object{Kind: wire.KindSession, Name: "other"}}, "IllegalStateException", "ConnectionInfo first")
		p.refused(&wire.MessageDispatch{}, "IllegalStateException", "only a broker")
		p.refused(&wire.TransactionInfo{Connection: "c"}, "IllegalStateException", "transaction ID")
		blob := p.message(orders, "")
		blob.Blob = true
		p.refused(blob, "MessageFormatException", "BytesMessage")

		p.must(p.consumer(message.NewQueue("EMPTY"), 1))
		never := p.message(message.NewQueue("EMPTY"), "")
		p.refused(p.ack(wire.AckStandard, never, never, 1), "JMSException", "unmatched")
		p.refused(p.ack(77, never, never, 1), "IllegalStateException", "type 77")
		p.fill(orders, "still usable")
	})
}

func TestABadFrameClosesThatConnectionAloneAndSaysWhy(t *testing.T) {
	limited := func(cfg *config.Broker) { cfg.Limits.MaxFrameSize = 4 * config.MiB }
	scenario(t, limited, func(r *rig) {
		bystander := r.connect("bystander")
		for says, send := range map[string]func() (*peer, string){
			"unknown command type 200": func() (*peer, string) { return r.connect("a"), "\x00\x00\x00\x01\xc8" },
			"the limit is 4194304":     func() (*peer, string) { return r.connect("b"), "\x00\x40\x00\x01" },
			"the limit is 1048576":     func() (*peer, string) { return r.dial("no login"), "\x00\x20\x00\x00" },
		} {
			p, frame := send()
			_, _ = p.conn.Write([]byte(frame))
			if got := next[*wire.ConnectionError](p).Exception; !strings.Contains(got.Message, says) {
				r.Errorf("the client was told %v, want %q", got, says)
			}
			p.closed()
			r.logged(says)
		}
		bystander.fill(orders, strings.Repeat("x", 2<<20))
	})
}

func TestKeepAlivesFlowBothWaysAndSilenceEndsTheConnection(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		p := r.connect("c")
		for range 10 {
			time.Sleep(29 * time.Second)
			for next[*wire.KeepAliveInfo](p); len(p.frames) > 0; {
				next[*wire.KeepAliveInfo](p)
			}
			p.write(&wire.KeepAliveInfo{})
		}
		began := time.Now()
		p.closed()
		if silent := time.Since(began); silent < 30*time.Second || silent > time.Minute {
			r.Errorf("closed after %v of silence, want between one and two periods", silent)
		}
		r.logged("maxInactivityDuration")
	})
}

func TestAClientIDGoesOnlyToItsOwnFailoverClientUnlessStealingIsAllowed(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		shop := message.ConnectionInfo{ClientID: "shop", FaultTolerant: true}
		old, stranger, again := r.dial("c"), r.dial("other"), r.dial("c")
		old.must(old.login(shop))
		old.fill(orders, "0", "1")
		old.write(old.consumer(orders, 1))
		first := old.receive("0", 0)
		old.write(old.ack(wire.AckStandard, first, first, 1))
		old.receive("1", 0)
		stranger.refused(stranger.login(shop), "InvalidClientIDException", "shop")
		stranger.closed()

		shop.FailoverReconnect = true
		again.must(again.login(shop))
		old.closed()
		again.write(again.consumer(orders, 1))
		again.receive("1", 1)
		// Its tag now names "1", which this acknowledgement must not consume.
		again.must(again.ack(wire.AckStandard, first, first, 1))
		if depth := r.depth(orders); depth != 1 {
			r.Errorf("%d messages, want 1", depth)
		}

		r.connector.Settings.AllowLinkStealing = true
		thief := r.dial("thief")
		thief.must(thief.login(message.ConnectionInfo{ClientID: "shop"}))
		again.closed()
	})
}

func onlyAnn(user, password string, _ *x509.Certificate) (broker.Principal, error) {
	if user != "ann" || password != "right" {
		return broker.Principal{}, errors.New("wrong login")
	}
	return broker.Principal{Name: user}, nil
}

func TestARefusedLoginGetsNoSecondTry(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		r.server.options.Authenticate = onlyAnn
		p := r.dial("c")
		p.refused(p.message(orders, ""), "IllegalStateException", "")
		login := p.login(message.ConnectionInfo{UserName: "ann"})
		p.refused(login, "SecurityException", "wrong login")
		login.Password = "right"
		p.refused(login, "SecurityException", "wrong login")
		p.closed()
	})
}

func TestAnEndedTermClosesTheSocketWithoutAnAnswer(t *testing.T) {
	scenario(t, nil, func(r *rig) {
		p := r.connect("c")
		p.fill(orders, "confirmed")
		r.broker.Close()
		p.ask(p.message(orders, "unknown"))
		p.closed()
	})
}
