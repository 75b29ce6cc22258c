package admin

import (
	"context"
	_ "embed"
	"io"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/internal/admin/console"
	"github.com/skeinmq/skein/proto/adminapi"
)

//go:embed openapi.json
var openAPI []byte

// handle answers a request. It returns the value to send as JSON, or nil if it
// has written the answer itself.
type handle func(w http.ResponseWriter, r *http.Request) (any, error)

type route struct {
	method, path string
	handle       handle
}

// routes is the whole API. A test holds openapi.json to it.
func (s *Server) routes() []route {
	const get, post, remove = http.MethodGet, http.MethodPost, http.MethodDelete
	return []route{
		{get, adminapi.PathOpenAPI, serveOpenAPI},
		{get, adminapi.PathStatus, s.status},
		{get, adminapi.PathNetwork, s.network},
		{get, adminapi.PathCluster, s.cluster},
		{post, adminapi.PathClusterTransfer, s.changeCluster("transferred the master's role", Cluster.Transfer, false)},
		{post, adminapi.PathClusterAdd, s.changeCluster("added a node", Cluster.Add, true)},
		{post, adminapi.PathClusterRemove, s.changeCluster("removed a node", Cluster.Remove, true)},
		{post, adminapi.PathReload, s.reload},
		{get, adminapi.PathBackup, s.onMaster(s.backup)},
		{get, adminapi.PathDestinations, s.onMaster(listDestinations)},
		{post, adminapi.PathDestinations, s.onMaster(s.createDestination)},
		{remove, adminapi.PathDestinations, s.onMaster(s.removeDestination)},
		{get, adminapi.PathSubscriptions, s.onMaster(listSubscriptions)},
		{remove, adminapi.PathSubscriptions, s.onMaster(s.removeSubscription)},
		{get, adminapi.PathConsumers, s.onMaster(listConsumers)},
		{get, adminapi.PathConnections, s.onMaster(listConnections)},
		{remove, adminapi.PathConnections, s.onMaster(s.closeConnection)},
		{get, adminapi.PathMessages, s.onMaster(browse)},
		{post, adminapi.PathMessages, s.onMaster(s.send)},
		{post, adminapi.PathPurge, s.onMaster(s.bulk(purge))},
		{post, adminapi.PathMove, s.onMaster(s.bulk(move))},
		{post, adminapi.PathCopy, s.onMaster(s.bulk(duplicate))},
		{post, adminapi.PathRetry, s.onMaster(s.bulk(retry))},
		{get, adminapi.PathScheduled, s.onMaster(listScheduled)},
		{remove, adminapi.PathScheduled, s.onMaster(s.unschedule)},
		{get, adminapi.PathExplain, s.onMaster(explainDestination)},
		{get, adminapi.PathAdvisories, s.onMaster(s.feed)},
		{get, adminapi.PathBridges, s.onMaster(listBridges)},
		{post, adminapi.PathRelease, s.onMaster(s.release)},
		{get, adminapi.PathVirtual, s.onMaster(listVirtual)},
		{post, adminapi.PathVirtual, s.onMaster(s.addVirtual)},
		{remove, adminapi.PathVirtual, s.onMaster(s.removeVirtual)},
	}
}

func (s *Server) handler() http.Handler {
	guarded := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range s.routes() {
		guarded.Handle(route.method+" "+route.path, s.answer(route.handle))
		methods[route.path] = append(methods[route.path], route.method)
	}
	guarded.Handle("/api/", s.answer(func(w http.ResponseWriter, r *http.Request) (any, error) {
		if allowed := methods[r.URL.Path]; allowed != nil {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			writeJSON(w, http.StatusMethodNotAllowed,
				adminapi.Errorf(adminapi.CodeInvalid, "%s takes %s, not %s", r.URL.Path, strings.Join(allowed, " or "), r.Method))
			return nil, nil
		}
		return nil, adminapi.Errorf(adminapi.CodeNotFound, "the API has no %s; see %s", r.URL.Path, adminapi.PathOpenAPI)
	}))
	guarded.Handle("GET /metrics", s.metricsHandler())
	guarded.Handle("/", console.Handler())
	if s.options.Pprof {
		guarded.HandleFunc("/debug/pprof/", pprof.Index)
		guarded.HandleFunc("/debug/pprof/profile", pprof.Profile)
		guarded.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		guarded.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}

	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeText(w, http.StatusOK, "alive") })
	all.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s.term.Load() == nil {
			writeText(w, http.StatusServiceUnavailable, "not the master")
		} else {
			writeText(w, http.StatusOK, "ready")
		}
	})
	all.Handle("/", s.guard(guarded))
	return all
}

func writeText(w http.ResponseWriter, status int, line string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, line+"\n") // a client that left needs no answer
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) (any, error) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(openAPI) // a client that left needs no answer
	return nil, nil
}

// masterHandle is a handle that needs the broker.
type masterHandle func(t *term, w http.ResponseWriter, r *http.Request) (any, error)

// onMaster runs h under the current term, or points to the master.
func (s *Server) onMaster(h masterHandle) handle {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		t := s.term.Load()
		if t == nil {
			return nil, s.notMaster()
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(t.ctx, cancel)()
		value, err := h(t, w, r.WithContext(ctx))
		return value, t.blame(err)
	}
}

// blame explains an error by the end of the term, if it has ended. That is not
// CodeNotMaster, which promises that nothing was done.
func (t *term) blame(err error) error {
	if err != nil && t.ctx.Err() != nil {
		return adminapi.Errorf(adminapi.CodeUnavailable, "this node stopped being the master meanwhile; look at the new master before trying again")
	}
	return err
}

func (s *Server) notMaster() error {
	cluster := s.options.Cluster.Local()
	refusal := &adminapi.Error{Code: adminapi.CodeNotMaster}
	switch cluster.Master {
	case "":
		refusal.Message = "broker " + cluster.Broker + " has no master; it needs a majority of its nodes to elect one"
	case s.options.Node:
		refusal.Message = "node " + s.options.Node + " is not serving yet; try again in a moment"
	default:
		refusal.Message = "node " + s.options.Node + " is not the master; ask node " + cluster.Master
		if at := slices.IndexFunc(cluster.Nodes, func(n adminapi.Node) bool { return n.Name == cluster.Master }); at >= 0 && cluster.Nodes[at].AdminURL != "" {
			refusal.Master = cluster.Nodes[at].AdminURL
			refusal.Message += " at " + refusal.Master
		}
	}
	return refusal
}
