package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

// load reads YAML, with the given files beside it.
func load(t *testing.T, yaml string, files map[string]string) *config.Broker {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cfg, _, err := config.Parse(filepath.Join(dir, "skein.yaml"), []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func guard(t *testing.T, yaml string, files map[string]string) *Guard {
	t.Helper()
	g, err := New(load(t, yaml, files))
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func login(t *testing.T, g *Guard, name string) broker.Principal {
	t.Helper()
	who, err := g.Login(name, name+"-pw", nil)
	if err != nil {
		t.Fatal(err)
	}
	return who
}

func hash(t *testing.T, password string) string {
	t.Helper()
	h, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	return string(h)
}

// certificate has the subject O=organization, CN=name.
func certificate(name, organization string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{Names: []pkix.AttributeTypeAndValue{
		{Type: asn1.ObjectIdentifier{2, 5, 4, 10}, Value: organization},
		{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: name},
	}}}
}

func TestLogin(t *testing.T) {
	long := strings.Repeat("x", maxBcryptPassword)
	hashed := hash(t, "hashed-pw")
	g := guard(t, `
simpleAuthenticationPlugin:
  users: [{username: shop, password: shop-pw, groups: writers}]
  usersFile: users
  groupsFile: groups
  certificateUsersFile: subjects
`, map[string]string{
		"users":    "\ufeff# a comment\r\nhashed = " + hashed + "\r\nlong={bcrypt}" + hash(t, long) + "\r\nzoë=${zoë}\r\n",
		"groups":   "readers = hashed, till, stranger\nauditors=shop\n",
		"subjects": "fleet=/CN=van-\\\\d+, O=Example/\ntill=o=\"Example, Inc.\", cn=till\nfirst=CN=van-1,O=Example\n",
	})
	for _, tc := range []struct {
		name, password string
		certificate    *x509.Certificate
		want           string // the user and the groups; empty for a refusal
	}{
		{"shop", "shop-pw", nil, "shop * writers auditors"},
		{"shop", "shop-pw ", nil, ""},
		{"shop", "", nil, ""},
		{"Shop", "shop-pw", nil, ""},
		{"", "", nil, ""},
		{"zoë", "${zoë}", nil, "zoë *"},
		{"hashed", "wrong", nil, ""},
		{"hashed", "hashed-pw", nil, "hashed * readers"},
		{"hashed", "hashed-pw", nil, "hashed * readers"}, // now remembered
		{"hashed", "wrong", nil, ""},
		{"hashed", hashed, nil, ""},
		{"long", long + "y", nil, ""},
		{"long", long, nil, "long *"},
		{"stranger", long, nil, ""}, // the password behind the decoy
		{"till", "", nil, ""},
		{"shop", "wrong", certificate("till", "Example, Inc."), "till * readers"},
		{"", "", certificate("van-7", "Example"), "fleet *"},
		{"", "", certificate("van-1", "Example"), "first *"},
		{"", "", certificate("van-7", "Example Two"), ""},
		{"shop", "shop-pw", certificate("nobody", "Example"), "shop * writers auditors"},
	} {
		who, err := g.Login(tc.name, tc.password, tc.certificate)
		got := strings.Join(slices.Concat([]string{who.Name}, who.Groups), " ")
		if got != tc.want || errors.Is(err, ErrLogin) != (tc.want == "") {
			t.Errorf("Login(%q, %q) = %q, %v; want %q", tc.name, tc.password, got, err, tc.want)
		}
	}
}

func TestAnonymousAccessIsNoWayRoundAPassword(t *testing.T) {
	g := guard(t, "simpleAuthenticationPlugin: {anonymousAccessAllowed: true, anonymousGroup: admins, users: [{username: shop, password: shop-pw}]}", nil)
	if who, err := g.Login("", "", nil); err != nil || who.Name != "anonymous" || g.Required() {
		t.Errorf("anonymous login = %v, %v; required = %v", who, err, g.Required())
	}
	if _, err := g.Login("shop", "wrong", nil); err == nil {
		t.Error("a wrong password was admitted")
	}
	if _, err := g.Gate().Admit("", "", nil); err == nil {
		t.Error("the anonymous user is an administrator")
	}
}

func TestBadUsersAreRefusedWithoutTheirPasswords(t *testing.T) {
	for users, want := range map[string]string{
		"a=":                    "empty password",
		"a=ENC(hunter2)":        "Jasypt",
		"a=$2a$10$hunter2":      "damaged",
		"shop=hunter2":          "two passwords",
		"anonymous=hunter2":     "choose another anonymousUser",
		"a=hunter2\\uZZZZ more": "one name=value a line",
	} {
		_, err := New(load(t, "simpleAuthenticationPlugin: {usersFile: u, anonymousAccessAllowed: true, users: [{username: shop, password: p}]}",
			map[string]string{"u": users}))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %q", users, err, want)
		}
	}
}

const shop = `
simpleAuthenticationPlugin:
  users:
    - {username: shop, password: shop-pw, groups: writers}
    - {username: depot, password: depot-pw, groups: readers}
    - {username: root, password: root-pw, groups: admins}
authorizationPlugin:
  authorizationEntries:
    - {queue: ">", read: admins, write: admins, admin: admins}
    - {queue: ORDERS.>, read: readers, write: writers}
    - {topic: NEWS.*, read: "*"}
`

func TestAuthorize(t *testing.T) {
	open, closed := guard(t, shop, nil), guard(t, shop+"  tempDestinationAuthorizationEntry: {write: writers}", nil)
	queue, topic, temp := message.NewQueue, message.NewTopic, message.Destination{Kind: message.TempQueue, Name: "ID:1"}
	for _, tc := range []struct {
		guard *Guard
		user  string
		right broker.Right
		on    message.Destination
		want  bool
	}{
		{open, "shop", broker.Write, queue("ORDERS.EU"), true},
		{open, "shop", broker.Write, queue("ORDERS"), true},
		{open, "shop", broker.Read, queue("ORDERS.EU"), false},
		{open, "shop", broker.Admin, queue("ORDERS.EU"), false},
		{open, "shop", broker.Write, topic("ORDERS.EU"), false},
		{open, "root", broker.Admin, queue("ORDERS.EU"), true},
		{open, "root", broker.Write, topic("NEWS.A"), false},
		{open, "depot", broker.Read, queue("ORDERS.*"), true},
		{open, "depot", broker.Read, queue("*.EU"), false},
		{open, "depot", broker.ReadSome, queue("*.EU"), true},
		{open, "depot", broker.ReadSome, queue("*.>"), true},
		{open, "depot", broker.ReadSome, queue(">"), false},
		{open, "depot", broker.ReadSome, queue("PAYROLL.*"), false},
		{open, "depot", broker.ReadSome, topic("*.A.B"), false},
		{open, "shop", broker.ReadSome, queue("*.EU"), false},
		{open, "shop", broker.Write, queue("ORDERS.EU,ORDERS.US"), true},
		{open, "shop", broker.Write, queue("ORDERS.EU,PAYROLL"), false},
		{open, "shop", broker.Write, queue("ORDERS.EU,topic://ORDERS.EU"), false},
		{open, "depot", broker.Read, topic("NEWS.A"), true},
		{open, "depot", broker.Read, topic("NEWS.>"), false},
		{open, "depot", broker.Admin, temp, true},
		{closed, "shop", broker.Write, temp, true},
		{closed, "root", broker.Admin, temp, false},
	} {
		if err := tc.guard.Authorize(login(t, tc.guard, tc.user), tc.right, tc.on); (err == nil) != tc.want {
			t.Errorf("%s, %s on %s: %v; want allowed = %v", tc.user, tc.right, tc.on, err, tc.want)
		}
	}
}

func TestRightsFollowAReloadOnceItIsCommitted(t *testing.T) {
	g := guard(t, "brokerName: open", nil)
	orders := message.NewQueue("ORDERS")
	reload := func(yaml string) func() {
		commit, err := g.Prepare(load(t, yaml, nil))
		if err != nil {
			t.Fatal(err)
		}
		return commit
	}
	claimed, commit := login(t, g, "root"), reload(shop)
	if err := g.Authorize(claimed, broker.Write, orders); err != nil {
		t.Errorf("before the commit: %v", err)
	}
	commit()
	if g.Authorize(claimed, broker.Write, orders) == nil {
		t.Error("a name that was only claimed has its user's rights")
	}
	writer, reader := login(t, g, "shop"), login(t, g, "depot")
	reload(strings.NewReplacer("groups: writers", "groups: readers", "username: depot", "username: other").Replace(shop))()
	if g.Authorize(writer, broker.Write, orders) == nil || g.Authorize(writer, broker.Read, orders) != nil {
		t.Error("a connected user kept the old groups")
	}
	if g.Authorize(reader, broker.Read, orders) == nil {
		t.Error("a removed user kept a right")
	}
}

func TestGate(t *testing.T) {
	open, users, lone := guard(t, "brokerName: open", nil).Gate(), guard(t, shop, nil).Gate(), guard(t, "admin: {password: admin-pw}", nil).Gate()
	if open.Required() || !users.Required() || !lone.Required() {
		t.Errorf("required: %v, %v, %v", open.Required(), users.Required(), lone.Required())
	}
	for _, tc := range []struct {
		gate           Gate
		name, password string
		want           adminapi.Code
	}{
		{open, "admin", "", adminapi.CodeForbidden},
		{users, "root", "root-pw", ""},
		{users, "root", "wrong", adminapi.CodeUnauthenticated},
		{users, "shop", "shop-pw", adminapi.CodeForbidden},
		{users, "admin", "", adminapi.CodeUnauthenticated},
		{lone, "admin", "admin-pw", ""},
		{lone, "other", "admin-pw", adminapi.CodeUnauthenticated},
	} {
		_, err := tc.gate.Admit(tc.name, tc.password, nil)
		var got adminapi.Code
		if refusal, ok := errors.AsType[*adminapi.Error](err); ok {
			got = refusal.Code
		}
		if got != tc.want {
			t.Errorf("Admit(%q, %q) = %v, want the code %q", tc.name, tc.password, err, tc.want)
		}
	}
}
