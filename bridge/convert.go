package bridge

import (
	"errors"
	"fmt"
	"math"

	"github.com/skeinmq/skein/demand"
	pb "github.com/skeinmq/skein/proto/bridge/v1"
	"github.com/skeinmq/skein/proto/message"
)

// errProtocol is wrapped by every error about what a peer has sent.
var errProtocol = errors.New("the peer broke the bridge protocol")

// maxPath is more brokers than any useful path has.
const maxPath = 1024

func encodeDestination(d message.Destination) *pb.Destination {
	return &pb.Destination{Kind: uint32(d.Kind), Name: d.Name}
}

// decodeDestination returns the zero Destination, which matches nothing, for an invalid one.
func decodeDestination(d *pb.Destination) message.Destination {
	if d.GetKind() == 0 || d.GetKind() > uint32(message.TempTopic) || d.GetName() == "" {
		return message.Destination{}
	}
	return message.Destination{Kind: message.Kind(d.GetKind()), Name: d.GetName()}
}

func convertAll[From, To any](list []From, convert func(From) To) []To {
	var out []To
	for _, item := range list {
		out = append(out, convert(item))
	}
	return out
}

func clamp32(n int) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }

func encodeOptions(o *demand.Options) *pb.Options {
	return &pb.Options{
		MessageTtl: clamp32(o.MessageTTL), ConsumerTtl: clamp32(o.ConsumerTTL),
		Conduit: o.Conduit, DecreasePriority: o.DecreasePriority, PriorityBase: clamp32(o.PriorityBase),
		DynamicOnly: o.DynamicOnly, StaticOnly: o.StaticOnly, Temporary: o.Temporary,
		VirtualDemand: o.VirtualDemand, Prefetch: uint32(clamp32(max(o.Prefetch, 1))),
		Included: convertAll(o.Included, encodeDestination),
		Static:   convertAll(o.Static, encodeDestination),
		Excluded: convertAll(o.Excluded, encodeDestination),
	}
}

func decodeOptions(o *pb.Options) demand.Options {
	return demand.Options{
		MessageTTL: int(o.GetMessageTtl()), ConsumerTTL: int(o.GetConsumerTtl()),
		Conduit: o.GetConduit(), DecreasePriority: o.GetDecreasePriority(), PriorityBase: int(o.GetPriorityBase()),
		DynamicOnly: o.GetDynamicOnly(), StaticOnly: o.GetStaticOnly(), Temporary: o.GetTemporary(),
		VirtualDemand: o.GetVirtualDemand(), Prefetch: int(min(max(o.GetPrefetch(), 1), math.MaxInt32)),
		Included: convertAll(o.GetIncluded(), decodeDestination),
		Static:   convertAll(o.GetStatic(), decodeDestination),
		Excluded: convertAll(o.GetExcluded(), decodeDestination),
	}
}

func encodeUpdate(u demand.Update) *pb.Subscription {
	if u.Withdrawn {
		return &pb.Subscription{Origin: u.Origin, Id: u.ID, Kept: u.Kept, Scope: u.Scope, Withdrawn: true}
	}
	return &pb.Subscription{
		Origin: u.Origin, Id: u.ID, Kept: u.Kept, Scope: u.Scope,
		Destination: encodeDestination(u.Destination), Selector: u.Selector, Path: u.Path, Reach: uint32(u.Reach),
		Away: u.Away, Static: u.Static, Virtual: u.Virtual, Passive: u.Passive, Exists: u.Exists, Queue: u.Queue,
	}
}

func decodeUpdate(s *pb.Subscription) (demand.Update, error) {
	u := demand.Update{Withdrawn: s.GetWithdrawn(), Subscription: demand.Subscription{
		Key:         demand.Key{Origin: s.GetOrigin(), ID: s.GetId(), Kept: s.GetKept(), Scope: s.GetScope()},
		Destination: decodeDestination(s.GetDestination()), Selector: s.GetSelector(),
		Path: s.GetPath(), Reach: int(min(s.GetReach(), math.MaxInt32)),
		Away: s.GetAway(), Static: s.GetStatic(), Virtual: s.GetVirtual(), Passive: s.GetPassive(), Exists: s.GetExists(), Queue: s.GetQueue(),
	}}
	if !u.Withdrawn && (u.Origin == "" || u.Destination.IsZero() || u.Destination.IsComposite() || len(u.Path) == 0 || len(u.Path) > maxPath) {
		return u, fmt.Errorf("%w: a subscription lacks an origin, a single destination or a path", errProtocol)
	}
	return u, nil
}
