// Package admin serves a node's HTTP port: the admin API, health checks,
// Prometheus metrics and the web console. It is not offered to users.
//
// Invariants: every request but a health check passes the guard; nothing is
// read from or done to a broker except through the current Term, and work
// under a term is cancelled when it ends; no answer grows with the backlog.
package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const shutdownGrace = time.Second

// Options are the parts of a node that outlive its terms as master.
type Options struct {
	Listener net.Listener // the server closes it
	TLS      *tls.Config  // nil is plain HTTP
	Node     string
	Version  string
	Pprof    bool // serve /debug/pprof/
	Logger   *slog.Logger
	Cluster  Cluster
	Gate     Gate // nil admits everybody on loopback, and nobody elsewhere
	Backup   BackupFunc
	Reload   ReloadFunc
}

// Server is a node's admin port.
type Server struct {
	options Options
	log     *slog.Logger
	started time.Time
	http    *http.Server
	atlas   *atlas
	term    atomic.Pointer[term] // nil unless this node is a master that serves clients
	feeds   chan struct{}        // holds a token for each open advisory feed

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// New starts to serve. The node is not ready until Serve is called.
func New(options Options) *Server {
	s := &Server{
		options: options,
		log:     options.Logger,
		started: time.Now(),
		atlas:   newAtlas(),
		feeds:   make(chan struct{}, maxFeeds),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler:           s.handler(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    128 << 10,
		BaseContext:       func(net.Listener) context.Context { return s.ctx },
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	listener := options.Listener
	if options.TLS != nil {
		listener = tls.NewListener(listener, options.TLS)
	}
	s.running.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the admin port stopped", "error", err)
		}
	})
	return s
}

// term is a Term while it is served.
type term struct {
	Term
	ctx   context.Context // ends with the term
	rates rates
}

// Serve makes the node ready, and answers from t until resign is called. Call
// it once the client ports are open, and resign before t's parts are closed.
func (s *Server) Serve(t Term) (resign func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	current := &term{Term: t, ctx: ctx}
	s.sample(current)
	s.term.Store(current)
	var sampler sync.WaitGroup
	sampler.Go(func() {
		ticker := time.NewTicker(sampleInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				s.sample(current)
			}
		}
	})
	return func() {
		s.term.CompareAndSwap(current, nil)
		cancel()
		sampler.Wait()
	}
}

// Close cancels the requests in progress and closes the port.
func (s *Server) Close() error {
	s.cancel()
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	err := s.http.Shutdown(grace)
	if err != nil {
		err = s.http.Close()
	}
	s.running.Wait()
	return err
}
