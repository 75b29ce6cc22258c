package admin

import (
	"cmp"
	"context"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/virtual"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

// NewVirtual offers a router's virtual destinations in the API's terms.
func NewVirtual(router *virtual.Router) Virtual { return routing{router} }

type routing struct{ router *virtual.Router }

var virtualCodes = []errorCode{
	{virtual.ErrInvalid, adminapi.CodeInvalid},
	{virtual.ErrNotFound, adminapi.CodeNotFound},
	{virtual.ErrConflict, adminapi.CodeConflict},
}

func (r routing) List() []adminapi.VirtualDestination {
	return convert(r.router.List(), func(d virtual.Definition) adminapi.VirtualDestination {
		v := adminapi.VirtualDestination{Kind: string(d.Kind), Name: d.Name, Runtime: d.Runtime, Dormant: d.Dormant}
		if d.Kind == config.VirtualTopic {
			v.Prefix, v.Postfix, v.SelectorAware, v.Local = d.Prefix, d.Postfix, d.SelectorAware, d.Local
			return v
		}
		v.ForwardOnly = &d.ForwardOnly
		v.ForwardTo = convert(d.ForwardTo, func(to config.Forward) adminapi.Forward {
			return adminapi.Forward{Destination: to.String(), Selector: to.Selector}
		})
		return v
	})
}

func (r routing) Add(ctx context.Context, v adminapi.VirtualDestination) error {
	definition, err := definitionOf(v)
	if err != nil {
		return err
	}
	return coded(r.router.Add(ctx, definition), virtualCodes)
}

func definitionOf(v adminapi.VirtualDestination) (config.VirtualDestination, error) {
	if v.Kind == adminapi.VirtualTopic {
		d := config.NewVirtualTopic(v.Name)
		if len(v.ForwardTo) > 0 || v.ForwardOnly != nil {
			return d, invalid("a virtualTopic has no targets of its own; add a compositeTopic instead")
		}
		d.Prefix, d.Postfix, d.SelectorAware, d.Local = cmp.Or(v.Prefix, d.Prefix), v.Postfix, v.SelectorAware, v.Local
		return d, nil
	}
	d := config.NewComposite(config.Destination{Topic: v.Kind == adminapi.CompositeTopic, Name: v.Name})
	if v.Prefix != "" || v.Postfix != "" || v.SelectorAware || v.Local {
		return d, invalid("prefix, postfix, selectorAware and local belong to a virtualTopic, not to a %s", v.Kind)
	}
	d.ForwardOnly = v.ForwardOnly == nil || *v.ForwardOnly
	for _, to := range v.ForwardTo {
		target, err := message.ParseDestination(to.Destination, message.Queue)
		if err != nil {
			return d, invalid("%v", err)
		}
		if target.IsTemporary() || target.IsComposite() {
			return d, invalid("cannot forward to %s; give each target by itself, and none that is temporary", target)
		}
		d.ForwardTo = append(d.ForwardTo, config.Forward{Destination: config.Destination{Topic: target.IsTopic(), Name: target.Name}, Selector: to.Selector})
	}
	return d, nil
}

func (r routing) Remove(ctx context.Context, kind, name string) error {
	return coded(r.router.Remove(ctx, config.VirtualKind(kind), name), virtualCodes)
}
