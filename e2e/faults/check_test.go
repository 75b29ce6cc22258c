package faults

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func kinds(h *History) (found []Kind) {
	for _, v := range h.Check() {
		found = append(found, v.Kind)
	}
	return found
}

func TestCheckMessages(t *testing.T) {
	step := func(sends, acks string, outcome Outcome) Step {
		return Step{strings.Fields(sends), strings.Fields(acks), outcome}
	}
	send, ack := step("a", "", Confirmed), step("", "a", Confirmed)
	ackX, ackY := step("", "x", Confirmed), step("", "y", Confirmed)
	for name, tc := range map[string]struct {
		steps     []Step
		delivered string
		want      []Kind
	}{
		"sent and consumed":                 {[]Step{send, ack}, "a", nil},
		"redelivered after a doubtful ack":  {[]Step{send, step("", "a", Unknown), ack}, "a a", nil},
		"gone after a doubtful ack":         {[]Step{send, step("", "a", Unknown)}, "a", nil},
		"a doubtful send that never came":   {[]Step{step("a", "", Unknown)}, "", nil},
		"a doubtful commit that happened":   {[]Step{send, step("x y", "a", Unknown), ackX, ackY}, "a x y", nil},
		"a doubtful commit that did not":    {[]Step{send, step("x y", "a", Unknown), ack}, "a a", nil},
		"confirmed and never delivered":     {[]Step{send}, "", []Kind{Lost}},
		"a commit that vanished":            {[]Step{send, step("x y", "a", Confirmed)}, "a", []Kind{Lost}},
		"acknowledged without the sends":    {[]Step{send, step("x y", "a", Unknown)}, "a", []Kind{Lost}},
		"never sent":                        {[]Step{ack}, "a", []Kind{Invented}},
		"rolled back and delivered":         {[]Step{step("x", "", Refused), ackX}, "x", []Kind{Invented}},
		"stored twice":                      {[]Step{send, ack, ack}, "a a", []Kind{Twice}},
		"half a transaction":                {[]Step{send, step("x y", "a", Confirmed), ackX}, "a x", []Kind{Split}},
		"the sends without the ack":         {[]Step{send, step("x", "a", Unknown), ackX, ack}, "a x a", []Kind{Twice}},
		"a transaction that happened twice": {[]Step{send, step("x", "a", Confirmed), step("y", "a", Confirmed), ackX, ackY}, "a a x y", []Kind{Twice}},
	} {
		var h History
		for _, s := range tc.steps {
			h.Begin(s.Sends, s.Acks)(s.Outcome)
		}
		for m := range strings.FieldsSeq(tc.delivered) {
			h.Delivered(m)
		}
		if got := kinds(&h); !slices.Equal(got, tc.want) {
			t.Errorf("%s: found %v, want %v", name, h.Check(), tc.want)
		}
	}
}

func TestCheckMasters(t *testing.T) {
	probe := func(node string, session int, sent, confirmed int64) Probe {
		return Probe{node[:1], node, session, time.Unix(sent, 0), time.Unix(confirmed, 0)}
	}
	for name, tc := range map[string]struct {
		probes []Probe
		want   []Kind
	}{
		"one after the other":        {[]Probe{probe("e1", 1, 1, 2), probe("e2", 1, 3, 4)}, nil},
		"elected again":              {[]Probe{probe("e1", 1, 1, 2), probe("e2", 1, 3, 4), probe("e1", 2, 5, 6)}, nil},
		"an answer that was delayed": {[]Probe{probe("e1", 1, 1, 2), probe("e1", 1, 3, 9), probe("e2", 1, 4, 5)}, nil},
		"two brokers":                {[]Probe{probe("e1", 1, 1, 2), probe("w1", 1, 3, 4), probe("e1", 1, 5, 6)}, nil},
		"deposed and confirming":     {[]Probe{probe("e1", 1, 1, 2), probe("e2", 1, 3, 4), probe("e1", 1, 5, 6)}, []Kind{TwoMasters}},
	} {
		var h History
		for _, p := range tc.probes {
			h.Probed(p)
		}
		if got := kinds(&h); !slices.Equal(got, tc.want) {
			t.Errorf("%s: found %v, want %v", name, h.Check(), tc.want)
		}
	}
}
