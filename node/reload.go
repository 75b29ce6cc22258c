package node

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/skeinmq/skein/node/config"
	"github.com/skeinmq/skein/proto/adminapi"
)

// fixedSettings are those that a running node keeps as it started with them.
var fixedSettings = []string{"brokerName", "dataDirectory", "persistent", "advisorySupport", "schedulerSupport", "transportConnectors"}

// Reload reads Options.ConfigFile again, and the users' files and certificates that the
// configuration names, and applies them without dropping clients. Settings that need a
// restart are logged and left. After an error the running configuration stays in force.
func (n *Node) Reload() error {
	_, err := n.reload()
	return err
}

func (n *Node) reloadForAdmin(context.Context) (adminapi.Reload, error) {
	result, err := n.reload()
	if err != nil {
		return result, adminapi.Errorf(adminapi.CodeInvalid, "%v", err)
	}
	return result, nil
}

func (n *Node) reload() (adminapi.Reload, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	result, err := n.reloadLocked()
	if err != nil {
		n.log.Error("the configuration was not reloaded, and the running one stays in force", "error", err)
		return result, fmt.Errorf("the running configuration stays in force: %w", err)
	}
	n.log.Info("reloaded the configuration", "applied", result.Applied)
	if len(result.NeedsRestart) > 0 {
		n.log.Warn("some changed settings wait for a restart", "settings", result.NeedsRestart)
	}
	return result, nil
}

func (n *Node) reloadLocked() (result adminapi.Reload, err error) {
	next := new(*n.config)
	if n.options.ConfigFile != "" {
		if next, result.Notices, err = n.load(n.options.ConfigFile); err != nil {
			return result, err
		}
	}
	result.Applied, result.NeedsRestart = reconcile(n.config, next)
	useUsers, users := n.guard.Prepare(next)
	useCertificates, certificates := n.certs.Prepare(next.SSLContext)
	if err := errors.Join(next.Validate(), users, certificates, n.checkRoutes(next)); err != nil {
		return result, err
	}
	// Routes go first: they alone can still refuse, over a cycle with those added at run time.
	if n.master != nil {
		if err := n.master.routes.Reconfigure(next); err != nil {
			return result, err
		}
	}
	useUsers()
	useCertificates()
	n.config = next
	if n.master != nil {
		return result, n.master.reconfigure(next, n.guard)
	}
	return result, nil
}

// reconcile names the settings that differ, and puts back into next those that need a restart.
func reconcile(running, next *config.Broker) (applied, needsRestart []string) {
	keep(&needsRestart, "admin.tls", running.Admin.TLS, &next.Admin.TLS)
	keep(&needsRestart, "limits.maxFrameSize", running.Limits.MaxFrameSize, &next.Limits.MaxFrameSize)
	keep(&needsRestart, "limits.maxConnections", running.Limits.MaxConnections, &next.Limits.MaxConnections)
	keep(&needsRestart, "limits.handshakeTimeout", running.Limits.HandshakeTimeout, &next.Limits.HandshakeTimeout)
	for field, value := range reflect.ValueOf(next).Elem().Fields() {
		name := field.Tag.Get("config")
		old := reflect.ValueOf(running).Elem().FieldByIndex(field.Index)
		switch {
		case !field.IsExported() || reflect.DeepEqual(old.Interface(), value.Interface()):
		case slices.Contains(fixedSettings, name):
			value.Set(old)
			needsRestart = append(needsRestart, name)
		default:
			applied = append(applied, name)
		}
	}
	return applied, needsRestart
}

func keep[T comparable](kept *[]string, name string, running T, next *T) {
	if *next != running {
		*next, *kept = running, append(*kept, name)
	}
}
