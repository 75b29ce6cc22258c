package virtual

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

func destination(text string) message.Destination {
	if name, topic := strings.CutPrefix(text, "topic://"); topic {
		return message.NewTopic(name)
	}
	return message.NewQueue(text)
}

// composite reads members of the form "NAME", "topic://NAME" or "NAME if SELECTOR".
func composite(from string, members ...string) config.VirtualDestination {
	convert := func(text string) config.Destination {
		return config.Destination{Topic: destination(text).IsTopic(), Name: destination(text).Name}
	}
	v := config.NewComposite(convert(from))
	for _, member := range members {
		to, filter, _ := strings.Cut(member, " if ")
		v.ForwardTo = append(v.ForwardTo, config.Forward{Destination: convert(to), Selector: filter})
	}
	return v
}

func keeping(v config.VirtualDestination) config.VirtualDestination {
	v.ForwardOnly = false
	return v
}

func declaring(all ...config.VirtualDestination) *config.Broker {
	cfg := config.Default()
	cfg.VirtualDestinations = all
	return cfg
}

// records stands in for the broker's replicated table.
type records struct {
	values  map[string][]byte
	refusal error
	changes int
}

func (r *records) RoutesChanged() { r.changes++ }

func (r *records) PutRecord(_ context.Context, _ store.Table, key, value []byte) error {
	if r.refusal != nil {
		return r.refusal
	}
	if r.values[string(key)] = value; value == nil {
		delete(r.values, string(key))
	}
	return nil
}

func (r *records) Records(store.Table, []byte) (all []store.Record, _ error) {
	for _, key := range slices.Sorted(maps.Keys(r.values)) {
		all = append(all, store.Record{Key: []byte(key), Value: r.values[key]})
	}
	return all, nil
}

func newRecords() *records { return &records{values: map[string][]byte{}} }

func start(t testing.TB, cfg *config.Broker, stored *records) *Router {
	t.Helper()
	r, err := New(cfg)
	if err == nil {
		err = r.Attach(stored, slog.New(slog.DiscardHandler))
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func withN(n int) *message.Message {
	properties, _ := message.NewProperties(map[string]any{"n": n})
	return &message.Message{Properties: properties}
}

// expect checks where m goes when sent to a destination. "?" marks a selector-aware target.
func expect(t *testing.T, r *Router, to string, m *message.Message, want string) {
	t.Helper()
	got := "ordinary"
	if route := r.Route(destination(to)); route != nil {
		var names []string
		for _, target := range route.Targets(m, nil) {
			name := strings.TrimPrefix(target.Destination.String(), "queue://")
			if target.SelectorAware {
				name += "?"
			}
			names = append(names, name)
		}
		slices.Sort(names)
		got = strings.Join(names, " ")
	}
	if got != want {
		t.Errorf("%s goes to %q, want %q", to, got, want)
	}
}

func TestRoutes(t *testing.T) {
	r := start(t, declaring(
		composite("ORDERS", "BILLING", "topic://ORDERED"),
		keeping(composite("topic://NEWS.>", "ARCHIVE")),
		composite("topic://NEWS.SPORT", "ARCHIVE", "FANS.*"),
		composite("CLAIMS", "LARGE if n > 100", "ORDERS if n > 1000", "BILLING if n < 0 OR n > 2000"),
		composite("FEED", "topic://VT.A"),
		config.VirtualDestination{Kind: config.VirtualTopic, Name: "VT.>", Prefix: "G.*.", Postfix: ".Q", SelectorAware: true},
		config.VirtualDestination{Kind: config.VirtualTopic, Name: "HOME", Prefix: "G.", Local: true},
	), newRecords())
	for _, tc := range []struct {
		to   string
		n    int
		want string
	}{
		{"ORDERS", 0, "BILLING topic://ORDERED"},
		{"topic://ORDERS", 0, "ordinary"},
		{"topic://VirtualTopic.A", 0, "ordinary"},
		{"topic://NEWS.ART", 0, "ARCHIVE topic://NEWS.ART"},
		{"topic://NEWS.SPORT", 0, "ARCHIVE FANS.* topic://NEWS.SPORT"},
		{"CLAIMS", 5, ""},
		{"CLAIMS", -1, "BILLING"},
		{"CLAIMS", 500, "LARGE"},
		{"CLAIMS", 5000, "BILLING LARGE topic://ORDERED"},
		{"FEED", 0, "G.*.VT.A.Q? topic://VT.A"},
		{"topic://HOME", 0, "G.HOME topic://HOME"},
	} {
		expect(t, r, tc.to, withN(tc.n), tc.want)
	}
	expect(t, r, "topic://HOME", &message.Message{Route: &message.Route{Path: []string{"west"}}}, "topic://HOME")
	expect(t, start(t, config.Default(), newRecords()), "topic://VirtualTopic.A", withN(0), "Consumer.*.VirtualTopic.A topic://VirtualTopic.A")
}

func TestSendWhenNotMatchedKeepsOnlyWhatNoMemberTakes(t *testing.T) {
	for _, v := range []config.VirtualDestination{composite("A", "B if n > 1"), keeping(composite("A", "B if n > 1"))} {
		v.SendWhenNotMatched = true
		r := start(t, declaring(v), newRecords())
		expect(t, r, "A", withN(2), "B")
		expect(t, r, "A", withN(1), "A")
	}
}

func TestMirrorsFeedVirtualTopicsAndCannotLoop(t *testing.T) {
	cfg := config.Default()
	cfg.UseMirroredQueues = true
	expect(t, start(t, cfg, newRecords()), "A", withN(0), "A Consumer.*.VirtualTopic.Mirror.A topic://VirtualTopic.Mirror.A")

	cfg = declaring(composite("topic://M.>", "TAP"))
	cfg.MirroredQueue = &config.MirroredQueue{Prefix: "M."}
	expect(t, start(t, cfg, newRecords()), "A", withN(0), "A TAP")
}

func TestALadderOfDiamondsIsRoutedInOnePass(t *testing.T) {
	var all []config.VirtualDestination
	for i := range 100 {
		left, right, next := fmt.Sprint("L", i), fmt.Sprint("R", i), fmt.Sprint("S", i+1)
		all = append(all, composite(fmt.Sprint("S", i), left+" if n > 0", right), composite(left, next), composite(right, next))
	}
	r := start(t, declaring(all...), newRecords())
	expect(t, r, "S0", withN(1), "S100")
	if got := len(r.table.Load().sources(destination("S100"))); got != len(all) {
		t.Errorf("S100 has %d sources, want %d", got, len(all))
	}
}

func TestRefusalsNameTheCulpritAndKeepTheRoutes(t *testing.T) {
	stored := newRecords()
	base := composite("A", "topic://B")
	r := start(t, declaring(base), stored)
	for want, v := range map[string]config.VirtualDestination{
		"queue://A -> topic://B -> queue://A": composite("topic://B", "A if n > 1"),
		"queue://X.> -> queue://X.>":          composite("X.>", "X.AUDIT"),
		`"X": forwardTo is empty`:             composite("X"),
		`"X": member 2 (queue://): the name`:  composite("X", "Y", ""),
		`"X": member 1 (queue://Y): invalid`:  composite("X", "Y if n >"),
		"topic wildcard":                      composite("X", "topic://Y.*"),
		"advisory topics are not routed":      composite("X", "topic://ActiveMQ.Advisory.Queue"),
		"holds a comma":                       composite("X,Y", "Z"),
		"unknown kind":                        {Kind: "other", Name: "X"},
	} {
		for _, err := range []error{r.Add(t.Context(), v), r.Reconfigure(declaring(base, v)), Check(declaring(base, v))} {
			if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v, want ErrInvalid with %q", title(v), err, want)
			}
		}
	}
	stored.refusal = broker.ErrClosed
	if err := r.Add(t.Context(), composite("X", "Y")); !errors.Is(err, broker.ErrClosed) {
		t.Errorf("Add on a deposed master = %v", err)
	}
	expect(t, r, "A", withN(0), "topic://B")
	expect(t, r, "X", withN(0), "ordinary")
	if len(stored.values) != 0 || len(r.List()) != 1 {
		t.Errorf("refusals left %v stored and %v listed", stored.values, r.List())
	}
}

func TestRunTimeChangesOutliveTheMaster(t *testing.T) {
	stored, ctx := newRecords(), t.Context()
	first := start(t, config.Default(), stored)
	before := stored.changes
	for _, err := range []error{
		first.Add(ctx, keeping(composite("A", "B if n > 1"))),
		first.Add(ctx, composite("GONE", "B")),
		first.Remove(ctx, config.CompositeQueue, "GONE"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if stored.changes != before+3 {
		t.Errorf("the broker was told of %d changes, want 3", stored.changes-before)
	}
	for _, r := range []*Router{first, start(t, config.Default(), stored)} {
		expect(t, r, "A", withN(2), "A B")
		expect(t, r, "A", withN(1), "A")
		expect(t, r, "GONE", withN(0), "ordinary")
		if list := r.List(); len(list) != 2 || list[0].Runtime || !list[1].Runtime {
			t.Errorf("List = %+v, want the default virtual topic and A", list)
		}
	}
	for i, tc := range []struct{ got, want error }{
		{first.Add(ctx, composite("A", "C")), ErrConflict},
		{first.Remove(ctx, config.VirtualTopic, "VirtualTopic.>"), ErrConflict},
		{first.Remove(ctx, config.CompositeTopic, "A"), ErrNotFound},
		{first.Reconfigure(declaring(composite("B", "A"))), ErrInvalid},
	} {
		if !errors.Is(tc.got, tc.want) {
			t.Errorf("refusal %d = %v, want %v", i, tc.got, tc.want)
		}
	}
}

func TestAStoredRouteThatTheConfigurationContradictsLiesDormant(t *testing.T) {
	stored := newRecords()
	first := start(t, config.Default(), stored)
	if err := errors.Join(first.Add(t.Context(), composite("A", "B")), first.Add(t.Context(), composite("X", "Y"))); err != nil {
		t.Fatal(err)
	}
	for want, cfg := range map[string]*config.Broker{"ordinary": declaring(composite("B", "A")), "C": declaring(composite("A", "C"))} {
		r := start(t, cfg, stored)
		expect(t, r, "A", withN(0), want)
		expect(t, r, "X", withN(0), "Y")
		if list := r.List(); list[1].Dormant == "" || list[2].Dormant != "" {
			t.Errorf("List = %+v, want only A dormant", list)
		}
		if err := r.Reconfigure(config.Default()); err != nil {
			t.Fatal(err)
		}
		expect(t, r, "A", withN(0), "B")
	}
}

func BenchmarkTargets(b *testing.B) {
	route := start(b, declaring(composite("A", "B", "C if n > 1", "topic://D")), newRecords()).Route(destination("A"))
	m, out := withN(2), make([]broker.Target, 0, 3)
	b.ReportAllocs()
	for b.Loop() {
		out = route.Targets(m, out[:0])
	}
}

func TestACycleThroughAVirtualTopicIsRefused(t *testing.T) {
	err := Check(declaring(config.NewVirtualTopic("VT.>"), composite("Consumer.*.VT.A", "topic://VT.A")))
	if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), `"Consumer.*.VT.A": forwarding cycle`) {
		t.Errorf("Check = %v, want the cycle named", err)
	}
	if err := Check(declaring(config.NewVirtualTopic(">"), keeping(composite(">", "topic://AUDIT")))); err != nil {
		t.Errorf("a tap on every queue is refused: %v", err)
	}
}
