package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// site is what testdata/site.xml and testdata/site.yaml say.
func site() *Broker {
	b := Default()
	b.BrokerName, b.DataDirectory, b.UseVirtualDestSubs = "east", "/var/lib/skein", true
	b.SchedulePeriodForDestinationPurge = 10 * time.Second
	b.Destinations = []Destination{Queue("ORDERS"), Queue("CAFÉ"), Topic("NEWS")}

	fallback, orders, topics := NewPolicy(), NewPolicy(), NewPolicy()
	fallback.AdvisoryWhenFull = true
	orders.Queue, orders.MemoryLimit, orders.InactiveTimeoutBeforeGC = "ORDERS.>", 512*KiB, time.Second
	orders.PrioritizedMessages, orders.VMQueueCursor, orders.Replay.ReplayWhenNoConsumers = false, true, false
	orders.DeadLetter.Kind, orders.DeadLetter.QueuePrefix, orders.DeadLetter.ProcessExpired = DeadLetterIndividual, "DLQ.", false
	bills := orders
	bills.Queue = "BILLS"
	topics.Topic, topics.AdvisoryForFastProducers, topics.DeadLetter.DeadLetterQueue = ">", true, "DEAD"
	topics.Recovery.MaximumSize, topics.PendingLimit.Multiplier = 1, 2.5
	b.Policies = []Policy{fallback, orders, bills, topics}

	b.MirroredQueue = &MirroredQueue{Prefix: "VirtualTopic.Mirror.", Postfix: ".tap"}
	b.VirtualDestinations = []VirtualDestination{
		{Kind: CompositeQueue, Name: "CLAIMS", ForwardTo: []Forward{{Topic("CLAIMED"), ""}, {Queue("CLAIMS.LARGE"), "amount > 100"}}},
		{Kind: VirtualTopic, Name: "EVENTS.>", Prefix: "Group.*.", SelectorAware: true},
	}
	wan := NewNetworkConnector("NC", "masterslave:(ssl://west-1.test:61617,ssl://west-2.test:61617)?maxReconnectDelay=5000")
	wan.Duplex, wan.MessageTTL, wan.ConsumerTTL, wan.UserName, wan.Password = true, 3, 2, "bridge", "from-a-file"
	wan.ExcludedDestinations = []Destination{Queue("LOCAL.>"), {Name: ">", Temporary: true}}
	b.NetworkConnectors = []NetworkConnector{wan}

	b.Authentication = &Authentication{AnonymousAccessAllowed: true, Users: []User{{"shop", "0123", []string{"writers", "admins"}}}}
	b.Authorization = &Authorization{
		Entries:          []AuthorizationEntry{{Queue: ">", Access: Access{Read: []string{"admins"}, Write: []string{"writers", "admins"}}}},
		TempDestinations: &Access{Admin: []string{"admins"}},
	}
	b.SystemUsage.MemoryUsage, b.SystemUsage.StoreUsage, b.SystemUsage.SendFailIfNoSpaceAfterTimeout = 512*MiB, GiB, 3*time.Second
	b.Admin.Groups, b.Limits.MaxHeaders = []string{"operators"}, 50
	b.TransportConnectors = []TransportConnector{{Name: "openwire", URI: "nio://127.0.0.1:61616?maximumConnections=10&wireFormat.maxFrameSize=1048576"}}
	return b
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(t *testing.T, path, text string) *Broker {
	t.Helper()
	b, _, err := Parse(path, []byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return b
}

func wantSame(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestBothFormatsGiveTheSameModelHoweverTheyAreSaved(t *testing.T) {
	for _, path := range []string{"testdata/site.xml", "testdata/site.yaml"} {
		plain := must(os.ReadFile(path))
		saved := map[string][]byte{
			"plain":  plain,
			"BOM":    append([]byte("\ufeff"), plain...),
			"CRLF":   bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n")),
			"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(plain)),
		}
		if strings.HasSuffix(path, ".xml") {
			saved["Latin-1"] = must(charmap.ISO8859_1.NewEncoder().Bytes(bytes.Replace(plain, []byte("UTF-8"), []byte("ISO-8859-1"), 1)))
		}
		for name, data := range saved {
			t.Run(path+"/"+name, func(t *testing.T) { wantSame(t, parse(t, path, string(data)), site()) })
		}
	}
}

func TestWhatIsNotHonouredIsReportedWithItsLine(t *testing.T) {
	_, problems, err := Load("testdata/site.xml")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"7: notice: useJmx", "46: notice: persistenceAdapter", "57: notice: there is no JVM", "64: warning: Skein does not speak amqp", "67: notice: the Jetty"}
	if len(problems) != len(want) {
		t.Fatalf("problems: %v", problems)
	}
	for i, p := range problems {
		if !strings.HasPrefix(p.String(), "testdata/site.xml:"+want[i]) {
			t.Errorf("got %q, want %q", p, want[i])
		}
	}
}

func TestProblemsNameLineCauseAndRemedy(t *testing.T) {
	broker := func(inner string) string { return "<broker>\n" + inner + "</broker>" }
	port := func(uri string) string { return broker(`<transportConnector uri="` + uri + `"/>`) }
	bridge := func(attributes string) string { return broker(`<networkConnector ` + attributes + `/>`) }
	for _, tc := range []struct{ text, want string }{
		{"", "1: error: the file is empty"},
		{"some prose", "1: error: neither XML nor YAML"},
		{"<project/>", "1: error: the root element is <project>"},
		{"<beans/>", "1: error: <beans> holds no <broker>"},
		{"<beans><broker/>\n<broker/></beans>", "2: error: a second broker"},
		{"<beans><broker/>\n<import resource='camel.xml'/></beans>", "2: error: Camel routes"},
		{"<broker>\n<plugins></broker>", "2: error: not well-formed XML"},
		{"<broker\n\n brokerNme='a'/>", "3: error: broker has no setting brokerNme; did you mean brokerName?"},
		{"<broker\n futureKnob='a'/>", "2: warning: broker has no setting futureKnob"},
		{"<broker\n persistent='maybe'/>", `2: error: persistent: "maybe" is neither true nor false`},
		{"<broker\n brokerName='${NOT_SET_ANYWHERE}'/>", "2: error: brokerName: ${NOT_SET_ANYWHERE} is not set"},
		{"<broker brokerName='a'\n brokerName='b'/>", "2: error: brokerName is given twice"},
		{"<broker>\n\xe9</broker>", "2: error: this line is not UTF-8"},
		{broker("oops<plugins/>"), "2: error: stray text"},
		{broker("<plugins><bean class='com.example.Gate'/></plugins>"), "2: error: the plugin bean com.example.Gate is unknown"},
		{broker("<plugins><redeliveryPlugin/></plugins>"), "2: error: redeliveryPlugin is not supported"},
		{broker("<plugins><authorizationPlugin/></plugins>"), "2: error: authorization without authentication"},
		{broker("<simpleAuthenticationPlugin door='open'/>"), "2: error: simpleAuthenticationPlugin has no setting door"},
		{broker("<simpleAuthenticationPlugin usersFile='absent'/>"), "2: error: usersFile: cannot read"},
		{broker("<simpleAuthenticationPlugin/><simpleAuthenticationPlugin/>"), "2: error: a second authentication plugin"},
		{broker("<simpleAuthenticationPlugin><authenticationUser username='a'/></simpleAuthenticationPlugin>"), `2: error: user "a": the password is empty`},
		{broker("<jaasAuthenticationPlugin/>"), "login.config"},
		{broker("<policyEntry memoryLimit='lots'/>"), `2: error: memoryLimit: "lots" is not a size`},
		{broker("<policyEntry queue=''/>"), "2: error: queue is empty"},
		{broker("<compositeQueue name='A'/>"), `2: error: compositeQueue "A": forwardTo is empty`},
		{broker("<compositeQueue name='A'><forwardTo><queue physicalName='B,,C'/></forwardTo></compositeQueue>"), "2: error: queue has an empty name"},
		{broker("<compositeQueue name='A'><forwardTo><filteredDestination queue='B' selector='a ='/></forwardTo></compositeQueue>"), `2: error: compositeQueue "A": the filter of queue://B`},
		{broker("<sslContext/><sslContext/>"), "2: error: a second sslContext"},
		{broker("<destinations><queue physicalName='temp-queue://A'/></destinations>"), "2: error: queue has the unknown prefix"},
		{"destinationPolicy:\n- deadLetterStrategy:\n    discarding:\n    processExpired: false", "4: error: deadLetterStrategy holds one strategy"},
		{broker("<limits maxHeaders='0'/>"), "2: error: limits: maxHeaders must be positive"},
		{broker("<admin tls='true'/>"), "2: error: admin: TLS needs a certificate"},
		{broker("<transportConnector name='a'/>"), `2: error: transportConnector "a" has no uri`},
		{broker("<transportConnector name='openwire'/>"), `2: warning: transportConnector "openwire" has no uri, so it opens tcp://127.0.0.1:61616`},
		{broker("<transportConnector name='mqtt'/>"), "2: warning: Skein does not speak mqtt"},
		{broker("<transportConnector uri='tcp://0.0.0.0:1'/>\n<transportConnector uri='ws://localhost:1'/>"), "3: error: transportConnector \"ws://localhost:1\": localhost:1 is used twice"},
		{"<beans><broker/>\n<plugins><simpleAuthenticationPlugin/></plugins></beans>", "2: error: <plugins> is outside <broker>"},
		{"<broker\n rejectDurableConsumers='false'/>", "2: notice: rejectDurableConsumers is turned off"},
		{"<broker\n rejectDurableConsumers='true'/>", "2: error: rejectDurableConsumers is not supported"},
		{broker("<sslContext keyStorePassword='a' keyStoreKeyPassword='b'/>"), "2: error: keyStoreKeyPassword differs"},
		{port("tcp://localhost:1?wantClientAuth=true"), "2: warning: the URI option wantClientAuth has no effect"},
		{port("stomp://localhost:1?wireFormat.maxInactivityDuration=0"), "2: warning: the URI option wireFormat.maxInactivityDuration has no effect"},
		{bridge("uri='static:(tcp://a:1?maxReconnectDelay=5)'"), "2: warning: the URI option maxReconnectDelay has no effect"},
		{bridge("uri='static:(tcp://a:1,)'"), "an address is empty"},
		{port("tcp://localhost"), `"localhost" is not host:port`},
		{port("tcp://localhost:99999"), `"99999" is not a port`},
		{port("ssl://localhost:1"), "TLS needs a certificate"},
		{port("tcp://localhost:1?needClientAuth=true"), "needClientAuth needs TLS"},
		{port("tcp://localhost:1?needClientAuht=true"), "2: error: the URI option needClientAuht is unknown; did you mean needClientAuth?"},
		{port("tcp://localhost:1?transport.closeAsync=false"), "2: notice: the URI option transport.closeAsync"},
		{port("tcp://localhost:1?colour=red"), "2: warning: the URI option colour is unknown"},
		{port("tcp://localhost:1?a=1&b=2"), "2: error: not well-formed XML: a bare &"},
		{bridge("uri='k8s://default'"), `unknown discovery scheme "k8s"; list the brokers`},
		{bridge("uri='static:(tcp://a:1'"), "brackets do not match"},
		{bridge("uri='static:(http://a:1)'"), `a bridge cannot use the scheme "http"`},
		{bridge("uri='static:(tcp://a:1)' networkTTL='-2'"), "a TTL is a number of hops"},
		{bridge("uri='multicast://default'"), "2: notice: multicast:// means gossip"},
		{"brokerName: a\nbroker_nam: b", "2: error: broker has no setting broker_nam; did you mean brokerName?"},
		{"brokerName: a\nfutureKnob: b", "2: error: broker has no setting futureKnob"},
		{"brokerName: a\nbrokerName: b", "2: error: brokerName is given twice"},
		{"destinationPolicy:\n- queue: >\n- topic: A", `2: error: a bare > starts a block`},
		{"destinationPolicy:\n- pendingQueuePolicy: vmQueueCurser", "did you mean vmQueueCursor?"},
		{"brokerName: a\n\tpersistent: true", "2: error: not valid YAML: this line is indented with a tab"},
		{"persistent:\u00a0true\nbrokerName: a", "1: error: not valid YAML: this line has a no-break space"},
		{"```yaml\nbrokerName: a\n```", "1: error: not valid YAML: this line is a Markdown fence"},
		{"brokerName: a\n---\nbrokerName: b", "3: error: a second YAML document"},
		{"plugins: &a\n  plugins: *a", "error: too much nesting"},
	} {
		_, problems, err := Parse("f", []byte(tc.text))
		i := slices.IndexFunc(problems, func(p Problem) bool { return strings.Contains(p.String(), tc.want) })
		if i < 0 {
			t.Errorf("%s\ngave %v\nwant %s", tc.text, problems, tc.want)
		} else if (err != nil) != (problems[i].Severity == Error) {
			t.Errorf("%s\ngave %v with the error %v", tc.text, problems, err)
		}
	}
}

func TestOtherSpellingsGiveTheSameModel(t *testing.T) {
	for written, same := range map[string]string{
		`<policyEntry memoryLimit="1"><destination><topic physicalName="A,B"/></destination></policyEntry>`: `<policyEntry memoryLimit="1" topic="A,B"/>`,
		`<sslContext keyStorePassword="a" keyStoreKeyPassword="a"/>`:                                        `<sslContext keyStorePassword="a"/>`,
	} {
		wantSame(t, parse(t, "f", "<broker>"+written+"</broker>"), parse(t, "f", "<broker>"+same+"</broker>"))
	}
	discovery := func(uri string) Discovery { return must(new(NewNetworkConnector("a", uri)).Discovery()) }
	for written, same := range map[string]string{
		"static:tcp://a:1?wireFormat.maxInactivityDuration=5":                  "static:(tcp://a:1?wireFormat.maxInactivityDuration=5)",
		"static:(failover:(ssl://a:1)?nested.socket.verifyHostName=false)":     "static:(ssl://a:1?verifyHostName=false)",
		"static:(tcp://a:1,tcp://b:1?connectionTimeout=2)?connectionTimeout=1": "static:(tcp://a:1?connectionTimeout=1,tcp://b:1?connectionTimeout=2)",
	} {
		wantSame(t, discovery(written), discovery(same))
	}
}

func TestAllErrorsAreReportedAtOnce(t *testing.T) {
	_, _, err := Parse("f.yaml", []byte("persistent: perhaps\ndestinationPolicy:\n- memoryLimit: x\nnetworkConnectors:\n- uri: dns://a\n"))
	for _, line := range []string{"f.yaml:1: ", "f.yaml:3: ", "f.yaml:5: "} {
		if err == nil || !strings.Contains(err.Error(), line) {
			t.Errorf("%v does not mention %s", err, line)
		}
	}
}

func TestNoProblemQuotesAPassword(t *testing.T) {
	for _, text := range []string{
		`<broker><admin password="a&hunter2"/></broker>`,
		`<broker><admin password="ENC(hunter2)"/></broker>`,
		`<broker><networkConnector uri="static:(tcp://me:hunter2@host:1)"/></broker>`,
		"admin:\n  password: *hunter2",
		"admin:\n  password: !hunter2",
		"admin:\n  password: {hunter2}",
	} {
		_, problems, err := Parse("f", []byte(text))
		if said := fmt.Sprint(problems, err); err == nil || strings.Contains(said, "hunter2") {
			t.Errorf("%s gave %s", text, said)
		}
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("BOTH", "environment")
	t.Setenv("ONLY_HERE", "${literal}")
	t.Setenv("LOCKED", "unlocked")
	dir := writeFiles(t, map[string]string{"p": "both=file\nnested=<${both}>\nlocked=ENC(abc)\nsealed=ENC(abc)\nloop=${loop}\n"})
	path := filepath.Join(dir, "skein.yaml")
	for written, want := range map[string]string{
		"${both}": "file", "${BOTH}": "environment", "${only.here}": "${literal}", "${nested}": "<file>", "${locked}": "unlocked",
		"${absent:a:b}": "a:b", "x${absent:}": "x", "${absent:${both}}": "file", `\${both}`: "${both}", "${open": "${open",
		"${activemq.data}": filepath.Join(dir, "data"), "${activemq.conf}": dir,
	} {
		if got := parse(t, path, "propertyFiles: p\nbrokerName: '"+written+"'").BrokerName; got != want {
			t.Errorf("%s is %q, want %q", written, got, want)
		}
	}
	wantSame(t, parse(t, path, "propertyFiles: p\nenvironmentFirst: true\nbrokerName: ${both}").BrokerName, "environment")
	for written, want := range map[string]string{"${sealed}": "set SEALED in the environment", "${loop}": "without end"} {
		if _, _, err := Parse(path, []byte("propertyFiles: p\nbrokerName: "+written)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", written, err, want)
		}
	}
}

func TestYAMLAliasesAndMerges(t *testing.T) {
	b := parse(t, "f", "broker:\n  destinationPolicy:\n  - &base {queue: A, memoryLimit: 1mb}\n  - {<<: *base, queue: B}\n")
	wantSame(t, b.QueuePolicy("B").MemoryLimit, MiB)
}

func TestJAASPluginsFollowLoginConfig(t *testing.T) {
	dir := writeFiles(t, map[string]string{"u": "", "groups.properties": "", "dn": "", "login.config": `
		/* { ; */ activemq { // a comment
			org.apache.activemq.jaas.PropertiesLoginModule sufficient org.apache.activemq.jaas.properties.user="u" reload=true;
			org.apache.activemq.jaas.GuestLoginModule sufficient;
		};
		activemq-ssl-domain { org.apache.activemq.jaas.TextFileCertificateLoginModule required org.apache.activemq.jaas.textfiledn.user="dn"; };
		both { org.apache.activemq.jaas.PropertiesLoginModule required; org.apache.activemq.jaas.TextFileCertificateLoginModule required; };
		second { org.apache.activemq.jaas.PropertiesLoginModule optional; org.apache.activemq.jaas.TextFileCertificateLoginModule required; };
		ldap { org.apache.activemq.jaas.LDAPLoginModule required; };`})
	in := func(name string) string { return filepath.Join(dir, name) }
	b := parse(t, in("activemq.xml"), `<broker><plugins><jaasDualAuthenticationPlugin configuration="activemq"/></plugins></broker>`)
	wantSame(t, b.Authentication, &Authentication{
		UsersFile: in("u"), GroupsFile: in("groups.properties"), CertificateUsersFile: in("dn"), CertificateGroupsFile: in("groups.properties"),
		AnonymousAccessAllowed: true, AnonymousUser: "guest", AnonymousGroup: "guests",
	})
	for entry, want := range map[string]string{
		"ldap": "LDAPLoginModule", "both": "several logins at once", "second": "several logins at once", "absent": `no entry "absent"`,
	} {
		_, _, err := Parse(in("activemq.xml"), []byte(`<broker><jaasAuthenticationPlugin configuration="`+entry+`"/></broker>`))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", entry, err, want)
		}
	}
}

func TestConvertKeepsTheModelAndHidesSecrets(t *testing.T) {
	t.Setenv("SHOP_PASSWORD", "from-the-environment")
	want := site()
	want.Authentication.Users[0].Password = "from-the-environment"
	for _, path := range []string{"testdata/site.xml", "testdata/site.yaml"} {
		yaml, _, err := Convert(path)
		if err != nil {
			t.Fatal(err)
		}
		if bytes.Contains(yaml, []byte("from-")) || !bytes.Contains(yaml, []byte("${SITE_NAME:east}")) {
			t.Errorf("variables were replaced:\n%s", yaml)
		}
		wantSame(t, parse(t, filepath.Join(t.TempDir(), "elsewhere.yaml"), string(yaml)), want)
	}
}

// FuzzParse holds both readers to this: no panic, and what is accepted is valid and survives conversion.
func FuzzParse(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/site.xml")))
	f.Add(must(os.ReadFile("testdata/site.yaml")))
	f.Add([]byte(`<broker brokerName="\${a}"><policyEntry tempQueue="true"><deadLetterStrategy><discarding/></deadLetterStrategy></policyEntry></broker>`))
	f.Add([]byte("networkConnectors:\n- &a {uri: 'static:(failover:(tcp://a:1,tcp://b:1)?randomize=false)'}\n- *a\ntransportConnectors: [ws://:1]"))
	f.Add([]byte(`{brokerName: '\${activemq.conf}${activemq.base:x}', dataDirectory: "\\\\${a}\t\0", admin: {password: " a ", groups: []}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newReader("testdata/fuzz")
		r.open = func(path string) ([]byte, error) { // the input must not choose what is read from this machine
			if filepath.Base(path) == "site.properties" {
				return os.ReadFile("testdata/site.properties")
			}
			return nil, os.ErrNotExist
		}
		if r.readDocument(data); r.finish() != nil {
			return
		}
		if err := r.broker.Validate(); err != nil {
			t.Fatalf("accepted, yet invalid: %v", err)
		}
		yaml := must(r.toYAML())
		again := newReader("testdata/fuzz")
		again.open = r.open
		again.readDocument(yaml)
		if err := again.finish(); err != nil {
			t.Fatalf("%v\nin:\n%s", err, yaml)
		}
		if !reflect.DeepEqual(again.broker, r.broker) {
			t.Fatalf("got  %+v\nwant %+v\nfrom:\n%s", again.broker, r.broker, yaml)
		}
	})
}

func TestConvertKeepsAVariableWhereItWas(t *testing.T) {
	t.Setenv("WORD", "hunter2")
	dir := writeFiles(t, map[string]string{"f": `
admin: {password: ["${WORD}"]}
destinationPolicy:
  - {queue: A, memoryLimit: "${LIMIT:1mb}", advisoryWhenFull: "${FULL:false}"}
  - {queue: B, memoryLimit: 1mb}`})
	yaml, _, err := Convert(filepath.Join(dir, "f"))
	if err != nil || bytes.Contains(yaml, []byte("hunter2")) {
		t.Fatalf("%v\n%s", err, yaml)
	}
	t.Setenv("LIMIT", "2mb")
	t.Setenv("FULL", "true")
	if b := parse(t, "f", string(yaml)).QueuePolicy("B"); b.MemoryLimit != MiB || b.AdvisoryWhenFull {
		t.Errorf("B follows A's variables:\n%s", yaml)
	}
}
