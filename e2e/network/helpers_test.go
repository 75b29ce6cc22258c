package network

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/adminapi"
)

const orders = client.Destination("queue://ORDERS")

func static(urls string) string {
	return "static:(" + urls + ")?initialReconnectDelay=50&amp;maxReconnectDelay=200"
}

func connector(name, uri, attributes string) string {
	return fmt.Sprintf(`<networkConnector name=%q uri=%q %s/>`, name, uri, attributes)
}

func connectors(each string) string { return "<networkConnectors>" + each + "</networkConnectors>" }

func start(nodes ...*harness.Node) {
	for _, n := range nodes {
		n.Launch()
	}
	for _, n := range nodes {
		n.Start()
	}
}

func numbers(from, to int) []string {
	var texts []string
	for i := from; i < to; i++ {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func expect(t testing.TB, consumer *client.Consumer, want []string) {
	t.Helper()
	if got := harness.Receive(t, consumer, len(want)); !slices.Equal(got, want) {
		t.Fatalf("received %v, want %v", got, want)
	}
}

// bridges returns a node's bridges, or none if it does not answer.
func bridges(t testing.TB, n *harness.Node) []adminapi.Bridge {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+n.Admin()+adminapi.PathBridges, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var page adminapi.Page[adminapi.Bridge]
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
		return nil
	}
	return page.Items
}

// awaitBridge waits until one of a node's bridges is as described, and returns it.
func awaitBridge(t testing.TB, n *harness.Node, what string, is func(adminapi.Bridge) bool) (found adminapi.Bridge) {
	t.Helper()
	harness.Eventually(t, n.Name+" has a bridge that "+what, func() bool {
		all := bridges(t, n)
		i := slices.IndexFunc(all, is)
		if i >= 0 {
			found = all[i]
		}
		return i >= 0
	})
	return found
}

func wants(b adminapi.Bridge, d client.Destination) bool {
	return b.State == adminapi.BridgeUp && slices.ContainsFunc(b.Demand, func(each adminapi.Demand) bool { return each.Destination == string(d) })
}

func awaitDemand(t testing.TB, n *harness.Node, d client.Destination) adminapi.Bridge {
	t.Helper()
	return awaitBridge(t, n, "wants "+string(d), func(b adminapi.Bridge) bool { return wants(b, d) })
}
