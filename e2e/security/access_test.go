package security

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/skeinmq/skein/e2e/internal/harness"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/adminapi"
)

// Every password ends in -secret, so that one search finds any of them.
const users = `<plugins>
<simpleAuthenticationPlugin><users>
  <authenticationUser username="root" password="root-secret" groups="admins"/>
  <authenticationUser username="shop" password="shop-secret" groups="writers"/>
  <authenticationUser username="link" password="link-secret" groups="bridges"/>
</users></simpleAuthenticationPlugin>
<authorizationPlugin>
  <authorizationEntry queue=">" topic=">" read="admins" write="admins" admin="admins"/>
  <authorizationEntry queue="ORDERS.>" write="writers,bridges" admin="writers,bridges"/>
  <authorizationEntry queue="FIXED" write="writers"/>
  <authorizationEntry queue="REPLIES.>" read="writers" admin="writers"/>
  <authorizationEntry topic="ActiveMQ.Advisory.>" read="*" write="*" admin="*"/>
</authorizationPlugin>
</plugins>`

const wrongLogin = "user name or password is wrong"

func as(t *testing.T, n *harness.Node, user string) *client.Client {
	t.Helper()
	return harness.DialWith(t, client.Options{Addresses: []string{n.Address()}, User: user, Password: user + "-secret"})
}

// get asks the admin port, over HTTPS if there is a TLS configuration. The status is 0 if nothing answers.
func get(t *testing.T, n *harness.Node, secure *tls.Config, user, path string) (int, string) {
	t.Helper()
	url := "http://" + n.Admin() + path
	if secure != nil {
		url = "https://" + n.Admin() + path
	}
	request, err := http.NewRequestWithContext(harness.Context(t), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	if user != "" {
		request.SetBasicAuth(user, user+"-secret")
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func wantNoPassword(t *testing.T, where, text string) {
	t.Helper()
	if at := strings.Index(text, "-secret"); at >= 0 {
		t.Errorf("%s holds a password: %s", where, text[max(0, at-200):at+len("-secret")])
	}
}

func TestOneCheckServesEveryProtocol(t *testing.T) {
	n := harness.NewNode(t, "east")
	n.XML, n.Flags = users, []string{"--log-level", "debug"}
	n.Start()
	root := as(t, n, "root")
	advisories := harness.Consume(t, root, client.ConnectionAdvisories)

	for protocol, try := range protocols {
		for what, tc := range map[string]struct {
			attempt
			want string
		}{
			"no login":               {attempt{}, wrongLogin},
			"a wrong password":       {attempt{user: "shop", password: "wrong-secret"}, wrongLogin},
			"an unknown user":        {attempt{user: "nobody"}, wrongLogin},
			"an allowed send":        {attempt{user: "shop", send: "queue://ORDERS.EU"}, ""},
			"an allowed wildcard":    {attempt{user: "shop", consume: "queue://REPLIES.*"}, ""},
			"a send elsewhere":       {attempt{user: "shop", send: "queue://PAYROLL"}, "right on queue://PAYROLL"},
			"a writer's read":        {attempt{user: "shop", consume: "queue://ORDERS.EU"}, "lacks the read right"},
			"a writer's creation":    {attempt{user: "shop", send: "queue://FIXED"}, "lacks the admin right"},
			"a composite":            {attempt{user: "shop", send: "queue://ORDERS.BOTH,PAYROLL"}, "right on queue://PAYROLL"},
			"a wildcard's reach":     {attempt{user: "shop", consume: "queue://>"}, "lacks the read right"},
			"a forged advisory":      {attempt{user: "root", send: "topic://ActiveMQ.Advisory.Consumer.Queue.PAYROLL"}, "dvisor"},
			"one inside a composite": {attempt{user: "root", send: "topic://NEWS,topic://ActiveMQ.Advisory.Consumer.Queue.PAYROLL"}, "dvisor"},
		} {
			if tc.address = n.Address(); tc.password == "" && tc.user != "" {
				tc.password = tc.user + "-secret"
			}
			expect(t, protocol+", "+what, try(t, tc.attempt), tc.want)
		}
	}
	harness.Send(t, root, "queue://ORDERS.BOTH", "first")
	if got := harness.Receive(t, harness.Consume(t, root, "queue://ORDERS.BOTH"), 1); got[0] != "first" {
		t.Errorf("a refused composite reached its allowed member: %q", got)
	}

	harness.Send(t, root, "queue://PAYROLL.UK", "private")
	partial := harness.Consume(t, as(t, n, "shop"), "queue://*.UK")
	harness.Send(t, root, "queue://LATER.UK", "private")
	harness.Send(t, root, "queue://REPLIES.UK", "readable")
	if got := harness.Receive(t, partial, 1); got[0] != "readable" {
		t.Errorf("a wildcard reached beyond its user's rights: %q", got)
	}
	harness.Receive(t, harness.Consume(t, root, "queue://PAYROLL.UK,LATER.UK"), 2)

	for seen := 0; seen < 2*len(protocols); {
		delivery, err := advisories.Receive(harness.Context(t))
		if err != nil {
			t.Fatal(err)
		}
		text := fmt.Sprint(delivery.Advisory, delivery.Message)
		wantNoPassword(t, "an advisory", text)
		seen += strings.Count(text, `"shop"`)
	}
	for user, want := range map[string]int{"": http.StatusUnauthorized, "shop": http.StatusForbidden, "root": http.StatusOK} {
		for _, path := range []string{"/metrics", adminapi.PathStatus, adminapi.PathConnections} {
			status, body := get(t, n, nil, user, path)
			if wantNoPassword(t, path, body); status != want {
				t.Errorf("%s as %q: %d, want %d", path, user, status, want)
			}
		}
	}
	n.Stop()
	wantNoPassword(t, "the log", n.Output())
}

func TestABridgeLogsInAndHasOnlyItsUsersRights(t *testing.T) {
	west, east := harness.NewNode(t, "west"), harness.NewNode(t, "east")
	west.XML = users
	connector := func(password string) string {
		return harness.Connector("static:("+west.URL()+")?maxReconnectDelay=200", `duplex="true" userName="link" password="`+password+`"`)
	}
	east.XML = connector("wrong-secret")
	west.Start()
	east.Start()
	harness.Eventually(t, "east shows why its bridge is down", func() bool {
		_, body := get(t, east, nil, "", adminapi.PathBridges)
		wantNoPassword(t, adminapi.PathBridges, body)
		return strings.Contains(body, wrongLogin)
	})

	east.XML = connector("link-secret")
	reload(t, east, 0)
	root, atEast := as(t, west, "root"), harness.Dial(t, east.Address())
	// Demand travels in order, so once ORDERS has crossed, the demand for the others has been judged.
	harness.Send(t, root, "queue://PAYROLL", "private")
	forbiddenOut := harness.Consume(t, atEast, "queue://PAYROLL")
	forbiddenIn := harness.Consume(t, root, "queue://AUDIT")
	orders := harness.Consume(t, root, "queue://ORDERS.EU")
	harness.Send(t, atEast, "queue://AUDIT", "from the bridge")
	harness.Send(t, atEast, "queue://ORDERS.EU", "order")
	if got := harness.Receive(t, orders, 1); got[0] != "order" {
		t.Errorf("received %q", got)
	}
	harness.Send(t, root, "queue://AUDIT", "local")
	harness.Send(t, atEast, "queue://PAYROLL", "local")
	for _, consumer := range []*client.Consumer{forbiddenIn, forbiddenOut} {
		if got := harness.Receive(t, consumer, 1); got[0] != "local" {
			t.Errorf("%q crossed without the right to", got)
		}
	}
	wantNoPassword(t, "a log", east.Output()+west.Output())
}
