package admin

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

func (s *Server) status(_ http.ResponseWriter, _ *http.Request) (any, error) {
	stats := s.options.Cluster.Stats()
	status := adminapi.Status{
		Version: s.options.Version,
		Node:    s.options.Node,
		Role:    adminapi.RoleOutsider,
		Started: s.started,
		Cluster: s.options.Cluster.Local(),
		Store:   adminapi.Store{DiskBytes: stats.DiskBytes, LiveBytes: stats.LiveBytes, FreeBytes: stats.FreeBytes, Full: stats.Full},
	}
	for _, node := range status.Cluster.Nodes {
		if node.Name == s.options.Node {
			status.Role = node.Role
		}
	}
	if t := s.term.Load(); t != nil {
		totals := t.totals(t.destinations())
		status.Ready, status.Role, status.Listeners, status.Totals = true, adminapi.RoleMaster, t.Listeners, &totals
	}
	return status, nil
}

func (t *term) totals(destinations []adminapi.Destination) adminapi.Totals {
	totals := t.usage()
	for _, c := range t.Broker.Connections() {
		if !c.Network {
			totals.Connections++
		}
	}
	t.rates.fillDestinations(time.Now(), destinations)
	for _, d := range destinations {
		switch {
		case isAdvisory(d):
			continue
		case d.Kind == message.Queue.String():
			totals.Queues++
		case d.Kind == message.Topic.String():
			totals.Topics++
		}
		totals.Consumers += d.Consumers
		totals.Depth += d.Depth
		totals.Enqueued += d.Enqueued
		totals.Dequeued += d.Dequeued
		totals.EnqueueRate += d.EnqueueRate
		totals.DequeueRate += d.DequeueRate
	}
	return totals
}

func isAdvisory(d adminapi.Destination) bool {
	return d.Kind == message.Topic.String() && message.NewTopic(d.Name).IsAdvisory()
}

// orEmpty makes a list that JSON writes as [] rather than null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func (s *Server) cluster(_ http.ResponseWriter, r *http.Request) (any, error) {
	return s.options.Cluster.Status(r.Context()), nil
}

func (s *Server) changeCluster(what string, change func(Cluster, context.Context, string) error, needsNode bool) handle {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		var request adminapi.NodeRequest
		if err := readJSON(w, r, &request); err != nil {
			return nil, err
		}
		if needsNode && request.Node == "" {
			return nil, invalid("no node is named; `skein cluster status` lists them")
		}
		if err := change(s.options.Cluster, r.Context(), request.Node); err != nil {
			return nil, err
		}
		s.audit(r, what, "target", request.Node)
		return s.cluster(w, r)
	}
}

func (s *Server) reload(_ http.ResponseWriter, r *http.Request) (any, error) {
	result, err := s.options.Reload(r.Context())
	if err != nil {
		return nil, err
	}
	s.audit(r, "reloaded the configuration")
	return adminapi.Reload{Applied: orEmpty(result.Applied), NeedsRestart: orEmpty(result.NeedsRestart), Notices: orEmpty(result.Notices)}, nil
}

func (s *Server) backup(_ *term, w http.ResponseWriter, r *http.Request) (any, error) {
	w.Header().Set("Content-Type", "application/octet-stream")
	out := &countingWriter{w: impatient{w}}
	err := s.options.Backup(r.Context(), out)
	switch {
	case err == nil:
		s.audit(r, "took a backup", "bytes", out.written)
	case out.written > 0:
		// The status has been sent. Only a broken connection can still tell the
		// client that its copy is not whole.
		s.log.Warn("a backup did not finish", "error", err)
		panic(http.ErrAbortHandler)
	}
	return nil, err
}

type countingWriter struct {
	w       io.Writer
	written int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.written += int64(n)
	return n, err
}
