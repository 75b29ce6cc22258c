package advisory

import (
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// commaInName stands for a composite's commas in the topic that the Java client's AdvisorySupport names after it.
const commaInName = "&sbquo;"

// composite joins the events about each member of a consumer's composite, which come
// one after another, into one about the whole. That is only for watchers who name its
// topic: a wildcard has heard of the members.
type composite struct {
	awaited int // members
	count   int // their consumers so far
}

// add reports whether e, which is about a consumer, has completed an event about a composite.
func (c *composite) add(e broker.Event) (whole broker.Event, complete bool) {
	d := e.Consumer.Destination
	if !d.IsComposite() {
		return e, false
	}
	if c.awaited == 0 {
		members, _ := d.Members() // the broker has accepted them
		c.awaited, c.count = len(slices.DeleteFunc(members, message.Destination.IsAdvisory)), 0
	}
	c.awaited--
	c.count += e.Count
	if c.awaited > 0 {
		return e, false
	}
	d.Name = strings.ReplaceAll(d.Name, ",", commaInName)
	e.Destination, e.Count = d, c.count
	return e, true
}
