package openwire

import (
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/message"
	wire "github.com/skeinmq/skein/proto/openwire"
)

func TestOnlyAFastStreamThatKeepsComingIsGathered(t *testing.T) {
	const frames = 100_000
	for _, tc := range []struct {
		name           string
		gap            time.Duration
		canWait        bool
		waitsForUs     bool
		atLeast, below int // waits
	}{
		{"a fast stream", 20 * time.Microsecond, true, false, frames / 60, frames / 40},
		{"a slow stream", time.Millisecond, true, false, 0, 1},
		{"fast requests", 20 * time.Microsecond, false, true, 0, 1},
		{"a peer that waits for what each frame causes", 20 * time.Microsecond, true, true, 1, 20},
	} {
		var p pace
		clock, waits := time.Unix(1, 0), 0
		for read := 0; read < frames; {
			arrived := 1
			if p.shouldGather(func() time.Time { return clock }) {
				waits++
				if !tc.waitsForUs {
					arrived = int(gatherTime / tc.gap)
				}
			}
			for range arrived {
				clock = clock.Add(tc.gap)
				p.count(tc.canWait)
				read++
			}
		}
		if waits < tc.atLeast || waits >= tc.below {
			t.Errorf("%s: %d waits in %d frames, want at least %d and fewer than %d", tc.name, waits, frames, tc.atLeast, tc.below)
		}
	}
}

func TestSendsThatSomebodyWaitsOnAreNeverDelayed(t *testing.T) {
	for name, change := range map[string]func(*wire.Message){
		"":            func(*wire.Message) {},
		"synchronous": func(m *wire.Message) { m.ResponseRequired = true },
		"request":     func(m *wire.Message) { m.Value.ReplyTo = orders },
		"reply":       func(m *wire.Message) { m.Value.CorrelationID = "1" },
	} {
		scenario(t, nil, func(r *rig) {
			p, began := r.connect("c"), time.Now()
			p.must(&wire.ProducerInfo{ProducerInfo: message.ProducerInfo{ID: p.producerID()}})
			for range 50 {
				m := p.message(orders, "")
				change(m)
				p.write(m)
			}
			if delayed := time.Since(began) > 0; delayed != (name == "") || r.depth(orders) != 50 {
				r.Errorf("%q sends: delayed is %v, and %d of 50 arrived", name, delayed, r.depth(orders))
			}
		})
	}
}
