package skeinwire

import (
	"github.com/skeinmq/skein/proto/message"
	skeinv1 "github.com/skeinmq/skein/proto/skein/v1"
)

func toAdvisory(data message.Data) *skeinv1.Advisory {
	if data == nil {
		return nil
	}
	out := &skeinv1.Advisory{}
	switch d := data.(type) {
	case *message.ConnectionInfo:
		out.Subject = &skeinv1.Advisory_Connection{Connection: &skeinv1.ConnectionInfo{
			Id: validText(d.ID), ClientId: validText(d.ClientID), UserName: validText(d.UserName), Address: validText(d.ClientIP)}}
	case *message.ProducerInfo:
		out.Subject = &skeinv1.Advisory_Producer{Producer: &skeinv1.ProducerInfo{
			Id: validText(d.ID.String()), Destination: name(d.Destination)}}
	case *message.ConsumerInfo:
		consumer := &skeinv1.ConsumerInfo{
			Id: validText(d.ID.String()), Destination: name(d.Destination), Selector: validText(d.Selector),
			ClientId: validText(d.ClientID), DurableName: validText(d.SubscriptionName), Prefetch: d.Prefetch,
			Network: d.NetworkSubscription}
		for _, broker := range d.BrokerPath {
			consumer.BrokerPath = append(consumer.BrokerPath, validText(broker))
		}
		out.Subject = &skeinv1.Advisory_Consumer{Consumer: consumer}
	case *message.DestinationInfo:
		out.Subject = &skeinv1.Advisory_Destination{Destination: &skeinv1.DestinationInfo{
			Destination: name(d.Destination), Removed: d.Removed}}
	case *message.BrokerInfo:
		out.Subject = &skeinv1.Advisory_Broker{Broker: &skeinv1.BrokerInfo{
			Id: validText(d.ID), Name: validText(d.Name), Url: validText(d.URL)}}
	case *message.RemoveInfo:
		out.Subject = &skeinv1.Advisory_Removed{Removed: &skeinv1.RemoveInfo{Id: validText(removedID(d))}}
	case *message.Message:
		out.Subject = &skeinv1.Advisory_Message{Message: ToMessage(d)}
	}
	return out
}

func removedID(r *message.RemoveInfo) string {
	switch {
	case r.Connection != "":
		return r.Connection
	case r.Producer.Connection != "":
		return r.Producer.String()
	case r.Consumer.Connection != "":
		return r.Consumer.String()
	}
	return r.Subscription.ClientID + ":" + r.Subscription.Name
}
