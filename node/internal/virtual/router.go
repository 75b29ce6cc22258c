// Package virtual routes messages through composite destinations, virtual
// topics and mirrored queues, and works out the demand that they create. It is
// not offered to users.
//
// Invariant: the routes in force are one immutable table that has no
// forwarding cycle. A change is checked as a whole and, if it is made at run
// time, replicated before it takes effect; a refused change leaves the table
// as it was.
package virtual

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
	"github.com/skeinmq/skein/proto/store"
)

// Every refusal wraps one of these.
var (
	ErrInvalid  = errors.New("invalid virtual destination")
	ErrNotFound = errors.New("no such virtual destination")
	ErrConflict = errors.New("conflicting virtual destination")
)

// Broker is what a Router needs of *broker.Broker.
type Broker interface {
	PutRecord(ctx context.Context, table store.Table, key, value []byte) error
	Records(table store.Table, prefix []byte) ([]store.Record, error)
	RoutesChanged()
}

// Definition is a virtual destination and where it came from.
type Definition struct {
	config.VirtualDestination
	// Runtime is true of one that was added by Add and not by the configuration.
	Runtime bool
	// Dormant says why one that was added at run time is not in force: the
	// configuration has since changed in a way that contradicts it.
	Dormant string
}

// Router is the broker.Router of one term. It is safe for concurrent use.
type Router struct {
	table   atomic.Pointer[table]
	changed atomic.Pointer[func()]

	mu     sync.Mutex // held across a change, commit included
	broker Broker
	cfg    *config.Broker
	added  []Definition
}

// Check reports why the virtual destinations of cfg cannot run, if they cannot.
func Check(cfg *config.Broker) error {
	_, err := compile(cfg, nil)
	return err
}

// New returns a Router for what cfg declares. Call Attach before the broker starts.
func New(cfg *config.Broker) (*Router, error) {
	t, err := compile(cfg, nil)
	if err != nil {
		return nil, err
	}
	r := &Router{cfg: cfg}
	r.table.Store(t)
	return r, nil
}

// Attach loads the virtual destinations that earlier masters added at run
// time. One that the configuration contradicts stays dormant, with a warning.
func (r *Router) Attach(b Broker, log *slog.Logger) error {
	records, err := b.Records(broker.TableVirtual, nil)
	if err != nil {
		return fmt.Errorf("read the stored virtual destinations: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.broker = b
	for _, record := range records {
		v, err := decodeRecord(record.Value)
		if err != nil {
			return fmt.Errorf("read the stored virtual destination %q: %w; restore from a backup", record.Key, err)
		}
		r.added = append(r.added, Definition{VirtualDestination: v, Runtime: true})
	}
	if err := r.install(r.cfg, r.added); err != nil {
		return err
	}
	for _, d := range r.added {
		if d.Dormant != "" {
			log.Warn("a virtual destination that was added at run time is not in force; remove it or change the configuration",
				"kind", d.Kind, "name", d.Name, "cause", d.Dormant)
		}
	}
	return nil
}

// OnChange sets the function that is called after each change of routes.
func (r *Router) OnChange(f func()) { r.changed.Store(&f) }

// Route implements broker.Router.
func (r *Router) Route(d message.Destination) broker.Route { return r.table.Load().route(d) }

// List returns the virtual destinations: those configured, then those added.
func (r *Router) List() []Definition {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []Definition
	for _, v := range r.cfg.Virtual() {
		all = append(all, Definition{VirtualDestination: v})
	}
	return append(all, r.added...)
}

// Add replicates v and puts it in force.
func (r *Router) Add(ctx context.Context, v config.VirtualDestination) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if declares(r.cfg, v.Kind, v.Name) || r.find(v.Kind, v.Name) >= 0 {
		return fmt.Errorf("%w: %s exists; remove it first", ErrConflict, title(v))
	}
	if _, err := compile(r.cfg, append(inForce(r.cfg, r.added), v)); err != nil {
		return err
	}
	if err := r.store(ctx, v, encodeRecord(v)); err != nil {
		return err
	}
	return r.install(r.cfg, append(slices.Clone(r.added), Definition{VirtualDestination: v, Runtime: true}))
}

// Remove takes away a virtual destination that Add added.
func (r *Router) Remove(ctx context.Context, kind config.VirtualKind, name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := r.find(kind, name)
	switch {
	case at < 0 && declares(r.cfg, kind, name):
		return fmt.Errorf("%w: %s %q comes from the configuration; change it there and reload", ErrConflict, kind, name)
	case at < 0:
		return fmt.Errorf("%w: %s %q; `skein virtual list` shows those that exist", ErrNotFound, kind, name)
	}
	if err := r.store(ctx, r.added[at].VirtualDestination, nil); err != nil {
		return err
	}
	return r.install(r.cfg, slices.Delete(slices.Clone(r.added), at, at+1))
}

// Reconfigure replaces the configured routes. It refuses a configuration that
// is invalid, alone or together with what was added at run time.
func (r *Router) Reconfigure(cfg *config.Broker) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := compile(cfg, inForce(cfg, r.added)); err != nil {
		return err
	}
	return r.install(cfg, slices.Clone(r.added))
}

// store waits for the commit even if the caller leaves, since the record would
// otherwise be in force after a failover and not before.
func (r *Router) store(ctx context.Context, v config.VirtualDestination, value []byte) error {
	if err := r.broker.PutRecord(context.WithoutCancel(ctx), broker.TableVirtual, recordKey(v), value); err != nil {
		return fmt.Errorf("store %s: %w", title(v), err)
	}
	return nil
}

// install puts cfg in force with as many of added as agree with it, and marks the rest dormant.
func (r *Router) install(cfg *config.Broker, added []Definition) error {
	for i := range added {
		if d := &added[i]; declares(cfg, d.Kind, d.Name) {
			d.Dormant = "the configuration declares one of the same kind and name"
		} else if d.Dormant != "" {
			d.Dormant = admit(cfg, added, i)
		}
	}
	t, err := compile(cfg, inForce(cfg, added))
	if err != nil { // only on Attach, since every other change has been checked
		for i := range added {
			if added[i].Dormant == "" {
				added[i].Dormant = admit(cfg, added[:i+1], i)
			}
		}
		if t, err = compile(cfg, inForce(cfg, added)); err != nil {
			return err
		}
	}
	r.cfg, r.added = cfg, added
	r.table.Store(t)
	if r.broker != nil {
		r.broker.RoutesChanged()
	}
	if changed := r.changed.Load(); changed != nil {
		(*changed)()
	}
	return nil
}

// admit returns why added[i] cannot be in force with the others, or "".
func admit(cfg *config.Broker, added []Definition, i int) string {
	trial := slices.Clone(added)
	trial[i].Dormant = ""
	if _, err := compile(cfg, inForce(cfg, trial)); err != nil {
		return err.Error()
	}
	return ""
}

func inForce(cfg *config.Broker, added []Definition) (all []config.VirtualDestination) {
	for _, d := range added {
		if d.Dormant == "" && !declares(cfg, d.Kind, d.Name) {
			all = append(all, d.VirtualDestination)
		}
	}
	return all
}

func (r *Router) find(kind config.VirtualKind, name string) int {
	return slices.IndexFunc(r.added, func(d Definition) bool { return d.Kind == kind && d.Name == name })
}

func declares(cfg *config.Broker, kind config.VirtualKind, name string) bool {
	return slices.ContainsFunc(cfg.Virtual(), func(v config.VirtualDestination) bool { return v.Kind == kind && v.Name == name })
}

func title(v config.VirtualDestination) string { return fmt.Sprintf("%s %.200q", v.Kind, v.Name) }
