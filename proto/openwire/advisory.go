package openwire

import "github.com/skeinmq/skein/proto/message"

// FromData returns the structure in which an advisory carries data.
func FromData(data message.Data) Structure {
	switch d := data.(type) {
	case *message.ConnectionInfo:
		return &ConnectionInfo{ConnectionInfo: *d}
	case *message.ProducerInfo:
		return &ProducerInfo{ProducerInfo: *d}
	case *message.ConsumerInfo:
		return &ConsumerInfo{ConsumerInfo: *d}
	case *message.DestinationInfo:
		return &DestinationInfo{DestinationInfo: *d}
	case *message.BrokerInfo:
		return &BrokerInfo{BrokerInfo: *d}
	case *message.RemoveInfo:
		return fromRemoval(d)
	case *message.Message:
		inner := NewMessage(d)
		return &inner
	}
	return nil
}

func fromRemoval(d *message.RemoveInfo) Structure {
	removal := &RemoveInfo{LastDelivered: LastDeliveredUnknown}
	switch {
	case d.Subscription != message.SubscriptionKey{}:
		return &RemoveSubscriptionInfo{SubscriptionKey: d.Subscription}
	case d.Consumer != message.ConsumerID{}:
		removal.ID = ConsumerObject(d.Consumer)
	case d.Producer != message.ProducerID{}:
		removal.ID = ProducerObject(d.Producer)
	default:
		removal.ID = Object{Kind: KindConnection, Name: d.Connection}
	}
	return removal
}

// ToData is the inverse of FromData. It returns nil for a structure that no
// advisory carries.
func ToData(s Structure) message.Data {
	switch v := s.(type) {
	case *ConnectionInfo:
		info := v.ConnectionInfo // a copy, so that the password is not kept alive
		return &info
	case *ProducerInfo:
		return &v.ProducerInfo
	case *ConsumerInfo:
		return &v.ConsumerInfo
	case *DestinationInfo:
		return &v.DestinationInfo
	case *BrokerInfo:
		return &v.BrokerInfo
	case *RemoveSubscriptionInfo:
		return &message.RemoveInfo{Subscription: v.SubscriptionKey}
	case *RemoveInfo:
		switch v.ID.Kind {
		case KindConnection:
			return &message.RemoveInfo{Connection: v.ID.Name}
		case KindProducer:
			return &message.RemoveInfo{Producer: v.ID.Producer()}
		case KindConsumer:
			return &message.RemoveInfo{Consumer: v.ID.Consumer()}
		}
	case *Message:
		return v.Value
	}
	return nil
}
