package admin

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

func done(format string, args ...any) adminapi.Done {
	return adminapi.Done{Message: fmt.Sprintf(format, args...)}
}

func (s *Server) createDestination(t *term, w http.ResponseWriter, r *http.Request) (any, error) {
	var request adminapi.DestinationRequest
	if err := readJSON(w, r, &request); err != nil {
		return nil, err
	}
	d, err := oneDestination(request.Destination)
	if err != nil {
		return nil, err
	}
	if d.IsTemporary() || d.IsAdvisory() {
		return nil, invalid("%s cannot be created by hand; name an ordinary queue or topic", d)
	}
	if err := t.Broker.CreateDestination(r.Context(), d); err != nil {
		return nil, err
	}
	s.audit(r, "created a destination", "destination", d.String())
	return done("Created %s.", d), nil
}

func (s *Server) removeDestination(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	d, _, err := t.existing(r.URL.Query().Get("destination"))
	if err != nil {
		return nil, err
	}
	if err := t.Broker.RemoveDestination(r.Context(), d); err != nil {
		return nil, err
	}
	s.audit(r, "removed a destination", "destination", d.String())
	return done("Removed %s.", d), nil
}

func (s *Server) removeSubscription(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	clientID, name := r.URL.Query().Get("clientId"), r.URL.Query().Get("name")
	key := message.SubscriptionKey{ClientID: clientID, Name: name}
	if !slices.ContainsFunc(t.Broker.Subscriptions(), func(v broker.SubscriptionView) bool { return v.Key == key }) {
		return nil, adminapi.Errorf(adminapi.CodeNotFound, "client %q has no durable subscription %q; `skein subscriptions` lists them", clientID, name)
	}
	if err := t.Broker.RemoveSubscription(r.Context(), key); err != nil {
		return nil, err
	}
	s.audit(r, "removed a durable subscription", "clientId", clientID, "subscription", name)
	return done("Removed subscription %s of %s.", name, clientID), nil
}

func (s *Server) closeConnection(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	id := r.URL.Query().Get("id")
	if !t.Broker.CloseConnection(id) {
		return nil, adminapi.Errorf(adminapi.CodeNotFound, "there is no connection %q; `skein connections` lists them", id)
	}
	s.audit(r, "closed a connection", "connection", id)
	return done("Closed connection %s.", id), nil
}

func (s *Server) release(t *term, w http.ResponseWriter, r *http.Request) (any, error) {
	var request adminapi.ReleaseRequest
	if err := readJSON(w, r, &request); err != nil {
		return nil, err
	}
	released, err := t.Bridges.Release(r.Context(), request.Bridge, request.Forget)
	if err != nil {
		return nil, err
	}
	s.audit(r, "released transfers in doubt", "bridge", request.Bridge, "transfers", released, "forget", request.Forget)
	return adminapi.Released{Transfers: released}, nil
}

func (s *Server) addVirtual(t *term, w http.ResponseWriter, r *http.Request) (any, error) {
	var v adminapi.VirtualDestination
	if err := readJSON(w, r, &v); err != nil {
		return nil, err
	}
	if err := checkVirtualKind(v.Kind); err != nil {
		return nil, err
	}
	if err := t.Virtual.Add(r.Context(), v); err != nil {
		return nil, err
	}
	s.audit(r, "added a virtual destination", "kind", v.Kind, "name", v.Name)
	return done("Added %s %s.", v.Kind, v.Name), nil
}

func (s *Server) removeVirtual(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	kind, name := r.URL.Query().Get("kind"), r.URL.Query().Get("name")
	if err := checkVirtualKind(kind); err != nil {
		return nil, err
	}
	if err := t.Virtual.Remove(r.Context(), kind, name); err != nil {
		return nil, err
	}
	s.audit(r, "removed a virtual destination", "kind", kind, "name", name)
	return done("Removed %s %s.", kind, name), nil
}

func checkVirtualKind(kind string) error {
	switch kind {
	case adminapi.CompositeQueue, adminapi.CompositeTopic, adminapi.VirtualTopic:
		return nil
	}
	return invalid("%q is no kind of virtual destination; use compositeQueue, compositeTopic or virtualTopic", kind)
}
