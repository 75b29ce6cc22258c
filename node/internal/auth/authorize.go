package auth

import (
	"fmt"
	"slices"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// Authorize implements [broker.Authorizer]. A wildcard is allowed only by an
// entry that covers everything it could match, so that it creates no demand
// for messages that its consumer may not read.
func (g *Guard) Authorize(who broker.Principal, right broker.Right, d message.Destination) error {
	r := g.current.Load()
	if r.users == nil {
		return nil
	}
	groups, known := r.users.groups[who.Name]
	if !known || !slices.Contains(who.Groups, everybody) {
		return fmt.Errorf("%q is not a user of this broker; connect again with a name and password", who.Name)
	}
	if r.authorization == nil || permits(r.authorization, groups, right, d) {
		return nil
	}
	entry := "an authorizationEntry"
	if d.IsTemporary() {
		entry = "the tempDestinationAuthorizationEntry"
	}
	return fmt.Errorf("user %q lacks the %s right on %s; grant it to one of the user's groups in %s", who.Name, right, d, entry)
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
		if pattern != "" && message.Match(pattern, d.Name) && grants(&entry.Access, groups, right) {
			return true
		}
	}
	return false
}

func grants(a *config.Access, groups []string, right broker.Right) bool {
	switch right {
	case broker.Read:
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
