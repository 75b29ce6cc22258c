package stomp

import (
	"bytes"
	"encoding/json"

	"github.com/skeinmq/skein/proto/message"
)

// An advisory's data structure is a JSON object with one member, named after
// ActiveMQ's class, whose fields have the names that ActiveMQ gives them.

type object map[string]any

func formatData(data message.Data) ([]byte, error) {
	name, fields := describe(data)
	for key, value := range fields {
		switch v := value.(type) {
		case string:
			if v == "" {
				delete(fields, key)
			}
		case object:
			if v == nil {
				delete(fields, key)
			}
		case []object:
			if v == nil {
				delete(fields, key)
			}
		}
	}
	return marshal(object{name: fields})
}

// marshal leaves "<" and ">" alone, since selectors and wildcards are full of them.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

func describe(data message.Data) (class string, fields object) {
	switch d := data.(type) {
	case *message.ConnectionInfo:
		return "ConnectionInfo", object{
			"connectionId": valueObject(d.ID), "clientId": d.ClientID, "userName": d.UserName, "clientIp": d.ClientIP,
			"brokerPath": pathObjects(d.BrokerPath), "faultTolerant": d.FaultTolerant,
			"failoverReconnect": d.FailoverReconnect, "manageable": d.Manageable,
		}
	case *message.ProducerInfo:
		return "ProducerInfo", object{
			"producerId": idObject(d.ID), "destination": destinationObject(d.Destination),
			"windowSize": d.WindowSize, "brokerPath": pathObjects(d.BrokerPath),
		}
	case *message.ConsumerInfo:
		return "ConsumerInfo", object{
			"consumerId": idObject(message.ProducerID(d.ID)), "destination": destinationObject(d.Destination),
			"selector": d.Selector, "clientId": d.ClientID, "subscriptionName": d.SubscriptionName,
			"prefetchSize": d.Prefetch, "maximumPendingMessageLimit": d.MaxPendingMessages, "priority": d.Priority,
			"browser": d.Browser, "noLocal": d.NoLocal, "exclusive": d.Exclusive, "retroactive": d.Retroactive,
			"dispatchAsync": d.DispatchAsync, "optimizedAcknowledge": d.OptimizedAcknowledge,
			"networkSubscription": d.NetworkSubscription, "brokerPath": pathObjects(d.BrokerPath),
		}
	case *message.DestinationInfo:
		operation := 0
		if d.Removed {
			operation = 1
		}
		return "DestinationInfo", object{
			"connectionId": valueObject(d.Connection), "destination": destinationObject(d.Destination),
			"operationType": operation, "brokerPath": pathObjects(d.BrokerPath),
		}
	case *message.BrokerInfo:
		return "BrokerInfo", object{
			"brokerId": valueObject(d.ID), "brokerName": d.Name, "brokerURL": d.URL,
			"networkConnection": d.Network, "duplexConnection": d.Duplex,
		}
	case *message.RemoveInfo:
		return describeRemoval(d)
	default:
		return describeMessage(data.(*message.Message))
	}
}

func describeRemoval(d *message.RemoveInfo) (string, object) {
	id, class := idObject(message.ProducerID(d.Consumer)), "ConsumerId"
	switch {
	case d.Subscription.Name != "":
		return "RemoveSubscriptionInfo", object{"clientId": d.Subscription.ClientID, "subscriptionName": d.Subscription.Name}
	case d.Connection != "":
		id, class = valueObject(d.Connection), "ConnectionId"
	case d.Producer.Connection != "":
		id, class = idObject(d.Producer), "ProducerId"
	}
	id["@class"] = class
	return "RemoveInfo", object{"objectId": id}
}

var messageClasses = map[message.BodyType]string{
	message.EmptyBody: "ActiveMQMessage", message.TextBody: "ActiveMQTextMessage",
	message.BytesBody: "ActiveMQBytesMessage", message.MapBody: "ActiveMQMapMessage",
	message.StreamBody: "ActiveMQStreamMessage", message.ObjectBody: "ActiveMQObjectMessage",
}

func describeMessage(m *message.Message) (string, object) {
	properties := map[string]string{}
	for name, value := range m.Properties.All() {
		properties[name] = formatProperty(value)
	}
	fields := object{
		"messageId":   object{"producerId": idObject(m.ID.Producer), "producerSequenceId": m.ID.Sequence, "key": m.ID.String()},
		"destination": destinationObject(m.Destination), "originalDestination": destinationObject(m.OriginalDestination),
		"replyTo": destinationObject(m.ReplyTo), "correlationId": m.CorrelationID, "type": m.Type, "userID": m.UserID,
		"groupID": m.GroupID, "groupSequence": m.GroupSequence, "persistent": m.Persistent, "priority": m.Priority,
		"timestamp": m.Timestamp, "expiration": m.Expiration, "properties": properties,
	}
	if m.Body != nil && m.BodyType != message.EmptyBody {
		switch b, err := render(m, ""); {
		case err != nil:
			fields["content"] = m.Body
		case b.binary:
			fields["content"] = b.bytes
		default:
			fields["text"] = b.text + string(b.bytes)
		}
	}
	return messageClasses[m.BodyType], fields
}

func valueObject(value string) object {
	if value == "" {
		return nil
	}
	return object{"value": value}
}

func pathObjects(brokers []string) (path []object) {
	for _, broker := range brokers {
		path = append(path, valueObject(broker))
	}
	return path
}

func idObject(id message.ProducerID) object {
	return object{"connectionId": id.Connection, "sessionId": id.Session, "value": id.Value}
}

var destinationClasses = map[message.Kind]string{
	message.Queue: "ActiveMQQueue", message.Topic: "ActiveMQTopic",
	message.TempQueue: "ActiveMQTempQueue", message.TempTopic: "ActiveMQTempTopic",
}

func destinationObject(d message.Destination) object {
	if d.IsZero() {
		return nil
	}
	return object{"@class": destinationClasses[d.Kind], "string": d.Name}
}
