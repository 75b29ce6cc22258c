package auth

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"

	"github.com/skeinmq/skein/node/config"
)

// directory is the users of one configuration. A name is one user, whichever
// sources list it, and its groups from all of them add up.
type directory struct {
	passwords map[string]*password
	subjects  []subject
	groups    map[string][]string // of every user; each is in the group of everybody
	anonymous string              // the anonymous user's name, or empty
	// decoyHash is checked for an unknown name, which then takes as long as a known one.
	decoyHash []byte
}

func newDirectory(a *config.Authentication) (*directory, error) {
	d := &directory{passwords: map[string]*password{}, groups: map[string][]string{}}
	for _, u := range a.Users {
		if err := d.addPassword(u.Username, string(u.Password)); err != nil {
			return nil, err
		}
		d.join(u.Username, u.Groups...)
	}
	if err := eachProperty(a.UsersFile, d.addPassword); err != nil {
		return nil, err
	}
	if err := eachProperty(a.CertificateUsersFile, d.addSubject); err != nil {
		return nil, err
	}
	for _, file := range []string{a.GroupsFile, a.CertificateGroupsFile} {
		if err := eachProperty(file, d.addGroup); err != nil {
			return nil, err
		}
	}
	if a.AnonymousAccessAllowed {
		d.anonymous = cmp.Or(a.AnonymousUser, "anonymous")
		if d.groups[d.anonymous] != nil {
			return nil, fmt.Errorf("anonymous clients would get the rights of user %q; choose another anonymousUser", d.anonymous)
		}
		d.join(d.anonymous, cmp.Or(a.AnonymousGroup, "anonymous"))
	}
	return d, nil
}

func (d *directory) join(name string, groups ...string) {
	for _, group := range slices.Concat(groups, []string{everybody}) {
		if !slices.Contains(d.groups[name], group) {
			d.groups[name] = append(d.groups[name], group)
		}
	}
}

func (d *directory) addPassword(name, text string) error {
	if d.passwords[name] != nil {
		return fmt.Errorf("user %q has two passwords; remove one", name)
	}
	p, err := newPassword(name, text)
	if err != nil {
		return err
	}
	if p.hash != nil {
		d.decoyHash = p.hash
	}
	d.passwords[name] = p
	d.join(name)
	return nil
}

func (d *directory) addSubject(name, text string) error {
	s, err := parseSubject(name, text)
	d.subjects = append(d.subjects, s)
	d.join(name)
	return err
}

// addGroup passes over members who are not users, as ActiveMQ does.
func (d *directory) addGroup(group, members string) error {
	for name := range strings.SplitSeq(members, ",") {
		if name = strings.TrimSpace(name); d.groups[name] != nil {
			d.join(name, group)
		}
	}
	return nil
}

// identify returns the name of the user whom the credentials prove.
func (d *directory) identify(name, attempt string, certificate *x509.Certificate) (string, bool) {
	if certificate != nil && len(d.subjects) > 0 {
		if user, ok := userOf(d.subjects, certificate); ok {
			return user, true
		}
	}
	if name == "" {
		return d.anonymous, d.anonymous != "" && attempt == ""
	}
	p, known := d.passwords[name]
	if !known {
		p = &password{hash: d.decoyHash}
	}
	return name, p.matches(attempt) && known
}

// eachProperty calls visit for each line of a properties file, in order. An empty path has none.
func eachProperty(path string, visit func(key, value string) error) error {
	if path == "" {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read users: %w", err)
	}
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	if utf8.Valid(data) {
		loader.Encoding = properties.UTF8
	}
	file, err := loader.LoadBytes(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return fmt.Errorf("%s: %w; write one name=value a line", path, err)
	}
	for _, key := range file.Keys() {
		value, _ := file.Get(key)
		if err := visit(key, value); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}
