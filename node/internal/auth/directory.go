package auth

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/setting"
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
	var faults []error
	for i, u := range a.Users {
		faults = append(faults, setting.Item("users", i, d.addPassword(u.Username, string(u.Password))))
		d.join(u.Username, u.Groups...)
	}
	faults = append(faults,
		eachProperty("usersFile", a.UsersFile, d.addPassword),
		eachProperty("certificateUsersFile", a.CertificateUsersFile, d.addSubject),
		eachProperty("groupsFile", a.GroupsFile, d.addGroup),
		eachProperty("certificateGroupsFile", a.CertificateGroupsFile, d.addGroup))
	if a.AnonymousAccessAllowed {
		d.anonymous = cmp.Or(a.AnonymousUser, "anonymous")
		if d.groups[d.anonymous] != nil {
			faults = append(faults, setting.At("simpleAuthenticationPlugin",
				fmt.Errorf("anonymous clients would get the rights of user %q; choose another anonymousUser", d.anonymous)))
		}
		d.join(d.anonymous, cmp.Or(a.AnonymousGroup, "anonymous"))
	}
	return d, errors.Join(faults...)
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
