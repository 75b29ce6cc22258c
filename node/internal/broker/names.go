package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/proto/message"
)

// sharedSeparator joins the name of a topic and of a shared subscription to it.
const sharedSeparator = "::"

// members checks a name from a client, and returns the destinations that it lists.
func (b *Broker) members(d message.Destination) ([]message.Destination, error) {
	limits := &b.Config().Limits
	if d.IsZero() || d.Kind > message.TempTopic || d.Name == "" {
		return nil, fmt.Errorf("%w: none was named; name a queue or a topic", ErrInvalidDestination)
	}
	if n := strings.Count(d.Name, ",") + 1; n > limits.MaxCompositeMembers {
		return nil, fmt.Errorf("%w: a composite destination lists %d members and %d are allowed; list fewer or raise maxCompositeMembers", ErrLimit, n, limits.MaxCompositeMembers)
	}
	members, err := d.Members()
	if err != nil {
		return nil, err
	}
	for _, member := range members {
		if n := len(member.Name); n > limits.MaxDestinationNameLength {
			return nil, fmt.Errorf("%w: the name %.40q... has %d bytes and %d are allowed; shorten it or raise maxDestinationNameLength", ErrInvalidDestination, member.Name, n, limits.MaxDestinationNameLength)
		}
	}
	return members, nil
}

// sendable checks a name that is to be sent to or created. As in ActiveMQ, a wildcard
// then names a destination of its own, which only consumers of wildcards reach.
func (b *Broker) sendable(d message.Destination) ([]message.Destination, error) {
	members, err := b.members(d)
	for _, member := range members {
		switch {
		case member.IsAdvisory():
			return nil, fmt.Errorf("%w: only the broker sends to %s; use a name outside %s", ErrDenied, member, message.AdvisoryPrefix)
		case member.IsTemporary() && member.IsWildcard():
			return nil, errWildcard(member)
		case isShared(member):
			return nil, fmt.Errorf("%w: %s names a shared subscription; send to its topic, the part before %q", ErrInvalidDestination, member, sharedSeparator)
		}
	}
	return members, err
}

// literal is sendable for an operator, whose wildcard is more likely meant as a pattern.
func (b *Broker) literal(d message.Destination) ([]message.Destination, error) {
	members, err := b.sendable(d)
	if at := slices.IndexFunc(members, message.Destination.IsWildcard); at >= 0 {
		return nil, errWildcard(members[at])
	}
	return members, err
}

func errWildcard(d message.Destination) error {
	return fmt.Errorf("%w: %s is a wildcard; name one destination, or list several with commas", ErrInvalidDestination, d)
}

// isShared spares temporary destinations, whose names can hold an IPv6 address.
func isShared(d message.Destination) bool {
	return !d.IsTemporary() && strings.Contains(d.Name, sharedSeparator)
}

// allowed asks the Authorizer, unless who is nil.
func (b *Broker) allowed(who *Principal, right Right, d message.Destination) error {
	authorizer := b.settings.Load().authorizer
	if who == nil || authorizer == nil {
		return nil
	}
	if err := authorizer.Authorize(*who, right, d); err != nil {
		return fmt.Errorf("%w: %w", ErrDenied, err)
	}
	return nil
}

// allowedMember is allowed for a name that a client gave. A consumer's wildcard needs
// less than a destination of that name does, since its matches are checked one by one.
func (b *Broker) allowedMember(who *Principal, right Right, d message.Destination) error {
	if right == Read && d.IsWildcard() {
		right = ReadSome
	}
	return b.allowed(who, right, d)
}

// allowedEach checks a right to every member, and the right to create those that
// are missing, before anything is created.
func (b *Broker) allowedEach(who *Principal, right Right, members []message.Destination) error {
	if who == nil || b.settings.Load().authorizer == nil {
		return nil
	}
	for _, d := range members {
		if err := b.allowedMember(who, right, d); err != nil {
			return err
		}
		if creates := creatable(d) || (right == Write && !d.IsTemporary()); creates && b.addresses.get(d) == nil {
			if err := b.allowed(who, Admin, d); err != nil {
				return err
			}
		}
	}
	return nil
}

// creatable reports whether naming d creates it.
func creatable(d message.Destination) bool {
	return !d.IsTemporary() && !d.IsWildcard() && !d.IsAdvisory()
}

// Authorize asks the Authorizer in force about each member of d.
func (b *Broker) Authorize(who Principal, right Right, d message.Destination) error {
	members, err := b.members(d)
	for _, member := range members {
		if err := b.allowed(&who, right, member); err != nil {
			return err
		}
	}
	return err
}

// cloneDestination returns d with a name that shares no message's bytes.
func cloneDestination(d message.Destination) message.Destination {
	return message.Destination{Kind: d.Kind, Name: strings.Clone(d.Name)}
}
