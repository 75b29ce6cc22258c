package admin

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
)

func siteIDs(sites []adminapi.Site) []string {
	return slices.Sorted(slices.Values(convert(sites, func(s adminapi.Site) string { return s.ID })))
}

func TestReportsSpreadRoundARingAndEndWithTheirBroker(t *testing.T) {
	ring, now := []*atlas{newAtlas(), newAtlas(), newAtlas(), newAtlas()}, time.Now()
	run := func(living int, span time.Duration) {
		for end := now.Add(span); now.Before(end); now = now.Add(5 * time.Second) {
			for i, a := range ring[:living] {
				a.tell(now, adminapi.Site{ID: fmt.Sprint(i)})
				ring[(i+1)%living].hear(now, a.describe(now))
			}
		}
	}
	for _, want := range [][]string{{"0", "1", "2", "3"}, {"0", "1", "2"}} {
		run(len(want), 2*siteLifetime)
		for i, a := range ring[:len(want)] {
			if got := siteIDs(a.sites(now)); !slices.Equal(got, want) {
				t.Errorf("broker %d knows %v, want %v", i, got, want)
			}
		}
	}
}

func TestTheAtlasIsBoundedAndKeepsItsOwnWord(t *testing.T) {
	a, now := newAtlas(), time.Now()
	a.tell(now, adminapi.Site{ID: "self", Broker: "east"})
	a.hear(now, []byte("not JSON"))
	a.hear(now.Add(time.Second), []byte(`[{"id":"self","broker":"other"},{"id":"early","ageMillis":-5},{}]`))
	if sites := a.sites(now); len(sites) != 1 || sites[0].Broker != "east" {
		t.Fatalf("it holds %+v", sites)
	}
	for i := range 2 * maxSites {
		a.hear(now, fmt.Appendf(nil, `[{"id":"%d","broker":%q}]`, i, strings.Repeat("x", 2000)))
	}
	if held, said := len(a.sites(now)), a.describe(now); held != maxSites || len(said) > maxDescription || !json.Valid(said) {
		t.Errorf("it holds %d sites and describes them in %d bytes", held, len(said))
	}
}

func TestTheMapHasASiteAtTheEndOfEveryBridge(t *testing.T) {
	own := adminapi.Site{ID: "e", Broker: "east", Bridges: []adminapi.Bridge{
		{Remote: "west", RemoteID: "w"}, {Remote: "north"}, {Remote: "legacy", Provider: "activemq"}, {Address: "tcp://south.test:61616"},
	}}
	network := chart(own,
		[]adminapi.Site{{ID: "w", Broker: "west", Reported: true}, {ID: "e", Broker: "stale"}},
		[]adminapi.Site{{ID: "w", Broker: "west"}, {ID: "n", Broker: "north"}})
	if got, want := siteIDs(network.Sites), []string{"e", "legacy", "n", "tcp://south.test:61616", "w"}; !slices.Equal(got, want) {
		t.Fatalf("the sites are %v, want %v", got, want)
	}
	east, west := network.Sites[0], network.Sites[4]
	ends := convert(east.Bridges, func(b adminapi.Bridge) string { return b.RemoteID })
	if !slices.Equal(ends, []string{"w", "n", "legacy", "tcp://south.test:61616"}) || !west.Reported {
		t.Errorf("east's bridges end at %v, and west is %+v", ends, west)
	}
}
