package auth

import (
	"crypto/x509"

	"github.com/skeinmq/skein/proto/adminapi"
)

// Gate is a Guard as the admin port sees it.
type Gate struct{ guard *Guard }

// Gate returns the check for the admin port. It follows the guard's reloads.
func (g *Guard) Gate() Gate { return Gate{g} }

// Required reports whether even a port on loopback demands credentials. It does
// once the broker has users, since the API would be a way round their rights.
func (g Gate) Required() bool {
	r := g.guard.current.Load()
	return r.users != nil || r.adminPassword != nil
}

// Admit returns the administrator's name. chain is the verified chain of the client's certificate, or nil.
func (g Gate) Admit(name, password string, chain []*x509.Certificate) (string, error) {
	r := g.guard.current.Load()
	if r.users == nil && r.adminPassword == nil {
		return "", adminapi.Errorf(adminapi.CodeForbidden,
			"this port is open beyond loopback and has no administrator; set password under admin in the configuration, or bind the port to 127.0.0.1")
	}
	if r.adminPassword != nil && name == r.admin.Username && r.adminPassword.matches(password) {
		return name, nil
	}
	var certificate *x509.Certificate
	if len(chain) > 0 {
		certificate = chain[0]
	}
	if r.users != nil {
		// The anonymous user is never an administrator, whatever its group.
		if name, ok := r.users.identify(name, password, certificate); ok && name != r.users.anonymous {
			if shareOne(r.admin.Groups, r.users.groups[name]) {
				return name, nil
			}
			return "", adminapi.Errorf(adminapi.CodeForbidden, "user %q is no administrator; add the user to one of the groups %q", name, r.admin.Groups)
		}
	}
	return "", adminapi.Errorf(adminapi.CodeUnauthenticated,
		"an administrator's name and password are needed; give --user and --password, or set SKEIN_USER and SKEIN_PASSWORD")
}
