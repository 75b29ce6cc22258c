package auth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// Authorize implements [broker.Authorizer]. Read on a wildcard needs an entry
// that covers everything it could match; ReadSome needs one that it reaches.
func (g *Guard) Authorize(who broker.Principal, right broker.Right, d message.Destination) error {
	r := g.current.Load()
	if r.users == nil {
		return nil
	}
	groups, known := r.users.groups[who.Name]
	if !known || !slices.Contains(who.Groups, everybody) {
		return fmt.Errorf("%q is not a user of this broker; connect again with a name and password", who.Name)
	}
	if r.authorization == nil {
		return nil
	}
	if !d.IsComposite() {
		return authorize(r.authorization, who.Name, groups, right, d)
	}
	// A bridge asks about names as its peer wrote them, and A.> must not pass A.B,C.
	members, err := d.Members()
	for _, member := range members {
		if err := authorize(r.authorization, who.Name, groups, right, member); err != nil {
			return err
		}
	}
	return err
}

func authorize(a *config.Authorization, user string, groups []string, right broker.Right, d message.Destination) error {
	if permits(a, groups, right, d) {
		return nil
	}
	entry := "an authorizationEntry"
	if d.IsTemporary() {
		entry = "the tempDestinationAuthorizationEntry"
	}
	return fmt.Errorf("user %q lacks the %s right on %s; grant it to one of the user's groups in %s", user, right, d, entry)
}

func permits(a *config.Authorization, groups []string, right broker.Right, d message.Destination) bool {
	if d.IsTemporary() {
		return a.TempDestinations == nil || grants(a.TempDestinations, groups, right)
	}
	for i := range a.Entries {
		entry := &a.Entries[i]
		pattern := entry.Queue
		if d.IsTopic() {
			pattern = entry.Topic
		}
		if pattern == "" || !grants(&entry.Access, groups, right) {
			continue
		}
		if message.Match(pattern, d.Name) || right == broker.ReadSome && reaches(d.Name, pattern) {
			return true
		}
	}
	return false
}

// reaches reports whether an entry covers the wildcard once each * in that is
// taken as the entry's word. As in ActiveMQ, > does not narrow in this way.
func reaches(wildcard, entry string) bool {
	words, granted := strings.Split(wildcard, "."), strings.Split(entry, ".")
	for i := range min(len(words), len(granted)) {
		if words[i] == "*" && granted[i] != ">" {
			words[i] = granted[i]
		}
	}
	return message.Match(entry, strings.Join(words, "."))
}

func grants(a *config.Access, groups []string, right broker.Right) bool {
	switch right {
	case broker.Read, broker.ReadSome:
		return shareOne(a.Read, groups)
	case broker.Write:
		return shareOne(a.Write, groups)
	case broker.Admin:
		return shareOne(a.Admin, groups)
	}
	return false
}

func shareOne(a, b []string) bool {
	return slices.ContainsFunc(a, func(group string) bool { return slices.Contains(b, group) })
}
