package admin

import (
	"net/http"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

// maxScheduledListed bounds the list, since each of its pages is read from the start.
const maxScheduledListed = 500

func listScheduled(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	offset, limit, err := pageBounds(r)
	if err != nil {
		return nil, err
	}
	views, err := t.Broker.Scheduled(r.Context(), min(offset+limit, maxScheduledListed))
	if err != nil {
		return nil, err
	}
	return adminapi.Page[adminapi.Scheduled]{
		Offset: offset,
		Total:  max(len(views), min(t.Broker.Totals().Scheduled, maxScheduledListed)),
		Items: convert(views[min(offset, len(views)):], func(v broker.ScheduledView) adminapi.Scheduled {
			return adminapi.Scheduled{Due: displayTime(v.Due.UnixMilli()), Message: display(v.Message, defaultBodyBytes)}
		}),
	}, nil
}

func (s *Server) unschedule(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	id, text := r.URL.Query().Get("id"), r.URL.Query().Get("destination")
	if id == "" && text == "" {
		return nil, invalid("no scheduled message is chosen; give an ID or a destination")
	}
	var to message.Destination
	if text != "" {
		var err error
		if to, err = oneDestination(text); err != nil {
			return nil, err
		}
	}
	removed, err := t.Broker.Unschedule(r.Context(), func(v broker.ScheduledView) bool {
		return (id == "" || v.Message.ID.String() == id) && (to.IsZero() || v.Message.Destination == to)
	})
	if err != nil {
		return nil, err
	}
	if removed == 0 {
		return nil, adminapi.Errorf(adminapi.CodeNotFound, "no such message is scheduled; `skein scheduled` lists them")
	}
	s.audit(r, "removed scheduled messages", "id", id, "destination", to.String(), "messages", removed)
	return done("Removed %d from the schedule.", removed), nil
}
