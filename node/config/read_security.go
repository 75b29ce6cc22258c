package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/config/internal/tree"
)

func (r *reader) newAuthentication(e *tree.Element) *Authentication {
	if r.broker.Authentication != nil {
		r.report(Error, e, "a second authentication plugin; keep one simpleAuthenticationPlugin, "+
			"which takes users, usersFile and certificateUsersFile together")
	}
	r.lines[place{"simpleAuthenticationPlugin", 0}] = e.Line
	r.broker.Authentication = &Authentication{}
	return r.broker.Authentication
}

func (r *reader) readSimpleAuthentication(e *tree.Element) {
	a := r.newAuthentication(e)
	r.read(e, scope{
		values: fields(a),
		sections: sections{
			"usersFile":             r.file(&a.UsersFile),
			"groupsFile":            r.file(&a.GroupsFile),
			"certificateUsersFile":  r.file(&a.CertificateUsersFile),
			"certificateGroupsFile": r.file(&a.CertificateGroupsFile),
			"authenticationUser": func(e *tree.Element) {
				n := len(r.problems)
				var u User
				r.read(e, scope{values: fields(&u), strict: true})
				add(r, n, e, "users", &a.Users, u)
			},
		},
		wrappers: wrappers{"users": "authenticationUser"},
		strict:   true,
	})
}

func (r *reader) readAuthorization(e *tree.Element) {
	if r.broker.Authorization != nil {
		r.report(Error, e, "a second authorizationPlugin; put all entries in one")
	}
	a := &Authorization{}
	r.broker.Authorization = a
	r.lines[place{"authorizationPlugin", 0}] = e.Line
	r.read(e, scope{
		sections: sections{
			"authorizationEntry": func(e *tree.Element) {
				n := len(r.problems)
				var entry AuthorizationEntry
				r.read(e, scope{values: fields(&entry), ignored: ignoredInAuthorization, strict: true})
				for _, pair := range r.patterns(e, entry.Queue, entry.Topic) {
					entry.Queue, entry.Topic = pair[0], pair[1]
					add(r, n, e, "authorizationEntries", &a.Entries, entry)
				}
			},
			"tempDestinationAuthorizationEntry": func(e *tree.Element) {
				if a.TempDestinations != nil {
					r.report(Error, e, "a second %s; list all groups in one", e.Name)
				}
				a.TempDestinations = &Access{}
				r.read(e, scope{values: fields(a.TempDestinations), wrappers: wrappers{e.Name: ""}, ignored: ignoredInAuthorization, strict: true})
			},
		},
		wrappers: wrappers{"map": "authorizationEntry", "authorizationMap": "authorizationEntry", "authorizationEntries": "authorizationEntry"},
		ignored:  ignoredInAuthorization,
		strict:   true,
	})
}

func (r *reader) readSSLContext(e *tree.Element) {
	if r.broker.SSLContext != nil {
		r.report(Error, e, "a second sslContext; keep one, which serves every port and bridge")
	}
	c := &SSLContext{}
	r.broker.SSLContext = c
	n := len(r.problems)
	var keyPassword Secret
	settings := fields(c)
	maps.Copy(settings, values{"keyStoreKeyPassword": &keyPassword})
	r.read(e, scope{
		values:   settings,
		sections: sections{"keyStore": r.file(&c.KeyStore), "keyFile": r.file(&c.KeyFile), "trustStore": r.file(&c.TrustStore)},
		wrappers: wrappers{"sslContext": ""},
		ignored:  ignoredInSSL,
		strict:   true,
	})
	if keyPassword != "" && keyPassword != c.KeyStorePassword {
		r.report(Error, e, "keyStoreKeyPassword differs from keyStorePassword; give the key its store's password, as PKCS#12 tools do")
	}
	if r.errorsSince(n) { // a store that then fails to open has nothing new to tell
		delete(r.lines, place{"keyStore", 0})
		delete(r.lines, place{"trustStore", 0})
	}
}

// readJAAS reads the JAAS plugins, whose files are named in login.config.
func (r *reader) readJAAS(e *tree.Element) {
	a := r.newAuthentication(e)
	realm, sslRealm := "activemq-domain", ""
	if e.Name == "jaasDualAuthenticationPlugin" {
		sslRealm = "activemq-ssl-domain"
		r.report(Warning, e, "%s accepts passwords on TLS ports too, unlike ActiveMQ's; set needClientAuth=true on those that are for certificates alone", e.Name)
	}
	r.read(e, scope{
		values:  values{"configuration": &realm, "sslConfiguration": &sslRealm},
		ignored: []ignored{{Notice, needless, `discoverLoginConfig`}},
		strict:  true,
	})
	conf, _ := r.vars.expand("${activemq.conf}")
	path := filepath.Join(r.locate(conf), "login.config")
	data, err := r.open(path)
	if err != nil {
		r.report(Error, e, "%s: %v; put login.config there, or use simpleAuthenticationPlugin with usersFile and groupsFile", e.Name, err)
		return
	}
	for _, name := range []string{realm, sslRealm} {
		if name == "" {
			continue
		}
		modules := parseLoginConfig(string(data))[name]
		if len(modules) == 0 {
			r.report(Error, e, "%s has no entry %q; correct the plugin's configuration attribute", path, name)
		}
		if !anyOneAdmits(modules) {
			r.report(Error, e, "%s: entry %q demands several logins at once, and Skein admits whoever passes one; mark them sufficient", path, name)
		}
		for _, m := range modules {
			r.applyLoginModule(e, path, m, a)
		}
	}
}

// anyOneAdmits reports whether JAAS admits whoever passes one of the modules.
func anyOneAdmits(modules []*loginModule) bool {
	i := slices.IndexFunc(modules, func(m *loginModule) bool { return m.flag == "required" || m.flag == "requisite" })
	return i < 0 || i == len(modules)-1 && !slices.ContainsFunc(modules[:i], func(m *loginModule) bool { return m.flag != "sufficient" })
}

func (r *reader) applyLoginModule(e *tree.Element, path string, m *loginModule, a *Authentication) {
	option := func(name string) string {
		value, _ := r.text(&tree.Element{Name: name, Line: e.Line, Scalar: true, Text: m.options["org.apache.activemq.jaas."+name]})
		return value
	}
	file := func(into *string, as, name, fallback string) {
		r.lines[place{as, 0}] = e.Line
		if *into != "" {
			r.report(Error, e, "%s names two modules of class %s; merge their files", path, m.class)
		}
		if *into = cmp.Or(option(name), fallback); !filepath.IsAbs(*into) {
			*into = filepath.Join(cmp.Or(r.vars.pinned(m.options["baseDir"]), filepath.Dir(path)), *into)
		}
		r.files = append(r.files, namedFile{e, *into})
	}
	if strings.EqualFold(m.options["reload"], "true") {
		r.report(Warning, e, "%s: reload=true is not honoured; after changing the users' files send SIGHUP, or run skein config reload", path)
	}
	switch m.class {
	case "org.apache.activemq.jaas.PropertiesLoginModule":
		file(&a.UsersFile, "usersFile", "properties.user", "users.properties")
		file(&a.GroupsFile, "groupsFile", "properties.group", "groups.properties")
	case "org.apache.activemq.jaas.TextFileCertificateLoginModule":
		file(&a.CertificateUsersFile, "certificateUsersFile", "textfiledn.user", "users.properties")
		file(&a.CertificateGroupsFile, "certificateGroupsFile", "textfiledn.group", "groups.properties")
	case "org.apache.activemq.jaas.GuestLoginModule":
		a.AnonymousAccessAllowed = true
		a.AnonymousUser, a.AnonymousGroup = cmp.Or(option("guest.user"), "guest"), cmp.Or(option("guest.group"), "guests")
		r.report(Notice, e, "GuestLoginModule admits clients that give no name; a wrong password is still refused")
	default:
		r.report(Error, e, "%s uses %s, and Skein runs no Java; list the users in properties files with PropertiesLoginModule", path, m.class)
	}
}

type loginModule struct {
	class, flag string
	options     map[string]string
}

var loginToken = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*|"[^"]*"|[{};=]|[^\s{};="]+`)

// parseLoginConfig reads `entry { class flag name="value" ...; ... };`.
func parseLoginConfig(text string) map[string][]*loginModule {
	entries := map[string][]*loginModule{}
	var entry string
	var words []string
	for _, token := range loginToken.FindAllString(text, -1) {
		switch {
		case strings.HasPrefix(token, "/*") || strings.HasPrefix(token, "//") || token == "=":
		case token == "{" && len(words) > 0:
			entry, words = words[len(words)-1], nil
		case token == ";" || token == "}":
			if len(words) >= 2 {
				m := &loginModule{class: words[0], flag: strings.ToLower(words[1]), options: map[string]string{}}
				for i := 2; i+1 < len(words); i += 2 {
					m.options[words[i]] = words[i+1]
				}
				entries[entry] = append(entries[entry], m)
			}
			words = nil
		default:
			words = append(words, strings.Trim(token, `"`))
		}
	}
	return entries
}
