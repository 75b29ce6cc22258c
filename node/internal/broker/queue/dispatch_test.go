package queue

import (
	"slices"
	"strconv"
	"testing"

	"github.com/skeinmq/skein/proto/message"
)

type counter struct {
	Attachment[struct{}]
	room int
	got  []uint64
}

func (c *counter) Take(e *item, _ bool) bool {
	if len(c.got) == c.room {
		return false
	}
	c.got = append(c.got, e.Seq)
	return true
}

func attach(q *Queue[struct{}], room int, priority int8) *counter {
	c := &counter{room: room}
	c.Receiver, c.Priority = c, priority
	q.Attach(&c.Attachment)
	return c
}

func put(q *Queue[struct{}], m *message.Message) {
	e := &item{Message: m}
	q.Append(e)
	q.Commit(e, false)
	q.Dispatch()
}

func TestReceiversTakeTurnsByPriority(t *testing.T) {
	for _, tc := range []struct {
		name   string
		strict bool
		want   [3][]uint64
	}{
		{"in turn", false, [3][]uint64{{1, 3}, {2, 4}, {5}}},
		{"strict", true, [3][]uint64{{1, 2}, {3, 4}, {5}}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			q := &Queue[struct{}]{Strict: tc.strict}
			low := attach(q, 9, -1)
			receivers := []*counter{attach(q, 2, 0), attach(q, 2, 0), low}
			for range 5 {
				put(q, &message.Message{})
			}
			for i, r := range receivers {
				if !slices.Equal(r.got, tc.want[i]) {
					t.Errorf("receiver %d got %v, want %v", i, r.got, tc.want[i])
				}
			}
		})
	}
}

func TestAYieldingOwnerDoesNotStrandWhatItRefuses(t *testing.T) {
	q := &Queue[struct{}]{Grouped: true}
	bridge := &counter{room: 9}
	bridge.Receiver, bridge.Yields = bridge, true
	bridge.Wants = func(m *message.Message) bool { return m.Route == nil }
	q.Attach(&bridge.Attachment)
	local := attach(q, 9, 0)
	for _, route := range []*message.Route{nil, {}, nil} {
		put(q, &message.Message{GroupID: "g", Route: route})
	}
	if !slices.Equal(bridge.got, []uint64{1, 3}) || !slices.Equal(local.got, []uint64{2}) {
		t.Errorf("the bridge got %v and the local receiver %v", bridge.got, local.got)
	}
}

func TestTheTableOfGroupsIsBoundedAndKeepsTheBusyOnes(t *testing.T) {
	var g groups[struct{}]
	busy, other := &Attachment[struct{}]{}, &Attachment[struct{}]{}
	for i := range 3 * groupGeneration {
		if i%(groupGeneration/2) == 0 {
			if i > 0 && g.owner("busy") != busy {
				t.Fatalf("the busy group lost its owner after %d others", i)
			}
			g.assign("busy", busy)
		}
		g.assign(strconv.Itoa(i), other)
	}
	if g.len() > 2*groupGeneration || g.len() != busy.groups+other.groups {
		t.Errorf("%d groups are known, and their owners count %d", g.len(), busy.groups+other.groups)
	}
}

type sink struct{ Attachment[struct{}] }

func (*sink) Take(*item, bool) bool { return true }

func BenchmarkDispatch(b *testing.B) {
	for _, receivers := range []int{1, 1000} {
		b.Run(strconv.Itoa(receivers)+" receivers", func(b *testing.B) {
			q := &Queue[struct{}]{}
			for range receivers {
				s := &sink{}
				s.Receiver = s
				q.Attach(&s.Attachment)
			}
			e := &item{Message: &message.Message{}}
			b.ReportAllocs()
			for b.Loop() {
				q.Append(e)
				q.Commit(e, false)
				q.Dispatch()
				q.Settle(e)
			}
		})
	}
}
