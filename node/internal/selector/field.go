package selector

import (
	"strings"

	"github.com/skeinmq/skein/proto/message"
)

// field returns the expression that reads an identifier: a header, or else a property.
func field(name string) expr {
	if read, ok := headers[name]; ok {
		return read
	}
	return &property{strings.Clone(name)}
}

type header func(m *message.Message) value

func (h header) eval(m *message.Message) value { return h(m) }

var headers = map[string]header{
	"JMSCorrelationID":        func(m *message.Message) value { return optionalString(m.CorrelationID) },
	"JMSType":                 func(m *message.Message) value { return optionalString(m.Type) },
	"JMSMessageID":            func(m *message.Message) value { return stringValue(m.ID.String()) },
	"JMSPriority":             func(m *message.Message) value { return intValue(int64(m.Priority)) },
	"JMSTimestamp":            func(m *message.Message) value { return intValue(m.Timestamp) },
	"JMSExpiration":           func(m *message.Message) value { return intValue(m.Expiration) },
	"JMSRedelivered":          func(m *message.Message) value { return boolValue(m.Redeliveries > 0) },
	"JMSReplyTo":              func(m *message.Message) value { return optionalString(m.ReplyTo.String()) },
	"JMSXDeliveryCount":       func(m *message.Message) value { return intValue(int64(m.Redeliveries) + 1) },
	"JMSXGroupID":             func(m *message.Message) value { return optionalString(m.GroupID) },
	"JMSXGroupSeq":            func(m *message.Message) value { return intValue(int64(m.GroupSequence)) },
	"JMSActiveMQBrokerInTime": func(m *message.Message) value { return intValue(m.BrokerInTime) },
	"JMSDeliveryMode": func(m *message.Message) value {
		if m.Persistent {
			return stringValue("PERSISTENT")
		}
		return stringValue("NON_PERSISTENT")
	},
	"JMSDestination": func(m *message.Message) value {
		if !m.OriginalDestination.IsZero() {
			return stringValue(m.OriginalDestination.String())
		}
		return optionalString(m.Destination.String())
	},
	"JMSXUserID": func(m *message.Message) value {
		if m.UserID == "" {
			return propertyValue(m, "JMSXUserID")
		}
		return stringValue(m.UserID)
	},
	"JMSActiveMQBrokerPath": func(m *message.Message) value {
		if len(m.Path()) == 0 {
			return stringValue("null") // what Java prints for no path
		}
		return stringValue("[" + strings.Join(m.Path(), ", ") + "]")
	},
}

type property struct{ name string }

func (p *property) eval(m *message.Message) value { return propertyValue(m, p.name) }

func propertyValue(m *message.Message, name string) value {
	v, found := m.Properties.Get(name)
	if !found {
		return null
	}
	switch v.Type {
	case message.NullValue:
		return null
	case message.BoolValue:
		return boolValue(v.Bool())
	case message.StringValue:
		text, _ := v.Text()
		return stringValue(text)
	case message.CharValue:
		char, _ := v.Int()
		return stringValue(string(rune(char)))
	}
	if i, ok := v.Int(); ok {
		return intValue(i)
	}
	if f, ok := v.Float(); ok {
		return floatValue(f)
	}
	return value{kind: kindOther}
}
