package config

// VirtualKind is the kind of a virtual destination, spelt as its element is.
type VirtualKind string

// The kinds of virtual destination.
const (
	CompositeQueue VirtualKind = "compositeQueue"
	CompositeTopic VirtualKind = "compositeTopic"
	VirtualTopic   VirtualKind = "virtualTopic"
)

// VirtualDestination routes what is sent to Name, which may hold wildcards.
type VirtualDestination struct {
	Kind VirtualKind
	Name string `config:"name"`

	// ForwardOnly and ForwardTo belong to the composite kinds.
	ForwardOnly bool      `config:"forwardOnly"`
	ForwardTo   []Forward `config:"forwardTo"`
	// SendWhenNotMatched makes a composite keep exactly the messages that no member takes, whatever ForwardOnly says.
	SendWhenNotMatched bool `config:"sendWhenNotMatched"`

	// The rest belong to a virtual topic, whose consumer queues are named
	// Prefix + topic + Postfix.
	Prefix        string `config:"prefix"`
	Postfix       string `config:"postfix"`
	SelectorAware bool   `config:"selectorAware"`
	// Local leaves out messages that came over a bridge.
	Local bool `config:"local"`
}

// Forward is one member of a composite destination.
type Forward struct {
	Destination
	// Selector, unless empty, limits what the member receives.
	Selector string
}

// NewComposite returns a composite queue or topic that only forwards.
func NewComposite(from Destination, to ...Forward) VirtualDestination {
	kind := CompositeQueue
	if from.Topic {
		kind = CompositeTopic
	}
	return VirtualDestination{Kind: kind, Name: from.Name, ForwardOnly: true, ForwardTo: to}
}

// NewVirtualTopic returns a virtual topic with the prefix "Consumer.*.".
func NewVirtualTopic(name string) VirtualDestination {
	return VirtualDestination{Kind: VirtualTopic, Name: name, Prefix: "Consumer.*."}
}

// Virtual returns the virtual destinations in force: those declared, or when
// there are none the virtual topic "VirtualTopic.>".
func (b *Broker) Virtual() []VirtualDestination {
	if len(b.VirtualDestinations) == 0 && b.UseVirtualTopics {
		return []VirtualDestination{NewVirtualTopic("VirtualTopic.>")}
	}
	return b.VirtualDestinations
}

// MirroredQueue copies what is sent to any queue to the topic Prefix + queue + Postfix.
type MirroredQueue struct {
	Prefix  string `config:"prefix"`
	Postfix string `config:"postfix"`
}

const defaultMirrorPrefix = "VirtualTopic.Mirror."

// Mirror returns the mirroring in force, or nil.
func (b *Broker) Mirror() *MirroredQueue {
	if b.MirroredQueue == nil && b.UseMirroredQueues {
		return &MirroredQueue{Prefix: defaultMirrorPrefix}
	}
	return b.MirroredQueue
}
