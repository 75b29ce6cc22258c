// Package auth says who a client is and what it may do. It is not offered to users.
//
// Invariants: every answer comes from one whole configuration, and a reload
// replaces it at once or not at all. Rights follow the configuration in force,
// not the one at login. No error holds a password, or tells an unknown user
// from a wrong password.
package auth

import (
	"crypto/x509"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/setting"
)

// ErrLogin refuses a login. Its text is fit to send to the client.
var ErrLogin = errors.New("the user name or password is wrong, or the client certificate names no user")

// everybody is the group of all who have logged in.
const everybody = "*"

// Guard is the one check for every protocol and for bridges. It is safe for concurrent use.
type Guard struct {
	current atomic.Pointer[rules]
}

// rules is one configuration, read and checked.
type rules struct {
	users         *directory // nil when anybody may connect
	authorization *config.Authorization
	admin         config.Admin
	adminPassword *password // nil unless admin has one
}

// New reads the users' files that cfg names. With no plugin configured, the guard admits everybody.
func New(cfg *config.Broker) (*Guard, error) {
	g := &Guard{}
	commit, err := g.Prepare(cfg)
	if err != nil {
		return nil, err
	}
	commit()
	return g, nil
}

// Prepare reads a new configuration, which takes effect only when commit is called.
func (g *Guard) Prepare(cfg *config.Broker) (commit func(), err error) {
	next := &rules{authorization: cfg.Authorization, admin: cfg.Admin}
	var usersErr, adminErr error
	if cfg.Authentication != nil {
		next.users, usersErr = newDirectory(cfg.Authentication)
	}
	if cfg.Admin.Password != "" {
		next.adminPassword, adminErr = newPassword(cfg.Admin.Username, string(cfg.Admin.Password))
	}
	if err := errors.Join(usersErr, setting.At("admin", adminErr)); err != nil {
		return nil, err
	}
	return func() { g.current.Store(next) }, nil
}

// Required reports whether a client must prove who it is.
func (g *Guard) Required() bool {
	users := g.current.Load().users
	return users != nil && users.anonymous == ""
}

// Login admits a client, or returns ErrLogin. certificate is the one that TLS
// has verified, or nil; if it names a user, name and password are not looked at.
// A bcrypt hash makes the first login slow, so hold no lock.
func (g *Guard) Login(name, password string, certificate *x509.Certificate) (broker.Principal, error) {
	users := g.current.Load().users
	if users == nil {
		// The name is only a claim. Lacking the group of everybody, it gains
		// nothing if a reload turns authentication on.
		return broker.Principal{Name: name}, nil
	}
	name, ok := users.identify(name, password, certificate)
	if !ok {
		return broker.Principal{}, ErrLogin
	}
	return broker.Principal{Name: name, Groups: slices.Clone(users.groups[name])}, nil
}
