package admin

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

// page sorts items, unless order is nil, and cuts out the part that the request asks for.
func page[T any](r *http.Request, items []T, order func(a, b T) int) (adminapi.Page[T], error) {
	offset, limit, err := pageBounds(r)
	if err != nil {
		return adminapi.Page[T]{}, err
	}
	if order != nil {
		slices.SortFunc(items, order)
	}
	rest := items[min(offset, len(items)):]
	return adminapi.Page[T]{Items: orEmpty(rest[:min(limit, len(rest))]), Offset: offset, Total: len(items)}, nil
}

func pageBounds(r *http.Request) (offset, limit int, err error) {
	if offset, err = number(r, "offset", 0, 0, math.MaxInt32-maxPageSize); err == nil {
		limit, err = number(r, "limit", defaultPageSize, 1, maxPageSize)
	}
	return offset, limit, err
}

func filterOf(r *http.Request) string { return strings.ToLower(r.URL.Query().Get("filter")) }

// destinationOrders give the key that a list descends by; ties go by name.
var destinationOrders = map[string]func(adminapi.Destination) float64{
	"name":      func(adminapi.Destination) float64 { return 0 },
	"depth":     func(d adminapi.Destination) float64 { return float64(d.Depth) },
	"bytes":     func(d adminapi.Destination) float64 { return float64(d.Bytes) },
	"consumers": func(d adminapi.Destination) float64 { return float64(d.Consumers) },
	"enqueued":  func(d adminapi.Destination) float64 { return float64(d.Enqueued) },
	"dequeued":  func(d adminapi.Destination) float64 { return float64(d.Dequeued) },
	"rate":      func(d adminapi.Destination) float64 { return d.EnqueueRate },
}

func listDestinations(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	query := r.URL.Query()
	key := destinationOrders[cmp.Or(query.Get("sort"), "name")]
	if key == nil {
		return nil, invalid("cannot sort by %q; use one of %s", query.Get("sort"), strings.Join(slices.Sorted(maps.Keys(destinationOrders)), ", "))
	}
	kind, all := query.Get("kind"), query.Get("all") == "true"
	if kind != "" && kind != "queue" && kind != "topic" {
		return nil, invalid("kind is %q; use queue or topic", kind)
	}
	var items []adminapi.Destination
	if query.Has("destination") {
		_, one, err := t.existing(query.Get("destination"))
		if err != nil {
			return nil, err
		}
		items, all = append(items, one), true
	} else {
		items = t.destinations()
	}
	pattern, filter := query.Get("filter"), filterOf(r)
	matches := func(name string) bool { return contains(filter, name) }
	if message.IsPattern(pattern) {
		matches = func(name string) bool { return message.Match(pattern, name) }
	}
	items = slices.DeleteFunc(items, func(d adminapi.Destination) bool {
		hidden := isAdvisory(d) || strings.HasPrefix(d.Kind, "temp-")
		return !strings.HasSuffix(d.Kind, kind) || hidden && !all || !matches(d.Name)
	})
	t.rates.fillDestinations(time.Now(), items)
	return page(r, items, func(a, b adminapi.Destination) int {
		return cmp.Or(cmp.Compare(key(b), key(a)), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind))
	})
}

func listSubscriptions(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	filter := filterOf(r)
	items := slices.DeleteFunc(t.subscriptions(), func(s adminapi.Subscription) bool {
		return !contains(filter, s.ClientID, s.Name, s.Destination)
	})
	t.rates.fillSubscriptions(time.Now(), items)
	return page(r, items, func(a, b adminapi.Subscription) int {
		return cmp.Or(strings.Compare(a.ClientID, b.ClientID), strings.Compare(a.Name, b.Name))
	})
}

func listConsumers(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	var of message.Destination
	if text := r.URL.Query().Get("destination"); text != "" {
		var err error
		if of, err = t.named(text); err != nil {
			return nil, err
		}
	}
	// Every Java client and every bridge watches advisories, which would bury the rest.
	filter, all := filterOf(r), r.URL.Query().Get("all") == "true" || !of.IsZero()
	items := slices.DeleteFunc(t.consumers(of), func(c adminapi.Consumer) bool {
		return !all && strings.HasPrefix(c.Destination, "topic://"+message.AdvisoryPrefix) || !contains(filter, c.ID, c.ClientID, c.Destination)
	})
	return page(r, items, func(a, b adminapi.Consumer) int {
		return cmp.Or(strings.Compare(a.Destination, b.Destination), strings.Compare(a.ID, b.ID))
	})
}

func listConnections(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	filter := filterOf(r)
	items := slices.DeleteFunc(t.connections(), func(c adminapi.Connection) bool {
		return !contains(filter, c.ID, c.ClientID, c.User, c.Address, c.Protocol)
	})
	return page(r, items, func(a, b adminapi.Connection) int {
		return cmp.Or(a.Since.Compare(b.Since), strings.Compare(a.ID, b.ID))
	})
}

func listBridges(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	return page(r, t.bridges(), func(a, b adminapi.Bridge) int {
		return cmp.Or(strings.Compare(a.Connector, b.Connector), strings.Compare(a.Remote, b.Remote), strings.Compare(a.ID, b.ID))
	})
}

func (t *term) bridges() []adminapi.Bridge {
	bridges := t.Bridges.Bridges()
	t.rates.fillBridges(time.Now(), bridges)
	return bridges
}

// listVirtual keeps the broker's order, in which the entries are tried.
func listVirtual(t *term, _ http.ResponseWriter, r *http.Request) (any, error) {
	return page(r, t.Virtual.List(), nil)
}
