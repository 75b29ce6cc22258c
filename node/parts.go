package node

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/skeinmq/skein/node/internal/admin"
	"github.com/skeinmq/skein/node/internal/gossip"
	"github.com/skeinmq/skein/raftstore"
)

// openParts starts what outlives a term. After a failure, closeParts stops those that did start.
func (n *Node) openParts() (err error) {
	if err := n.checkCluster(); err != nil {
		return err
	}
	if err := n.joinPool(); err != nil {
		return err
	}
	if n.store, err = raftstore.Open(raftstore.Options{Dir: n.options.DataDir, Group: n.groupOptions(), Logger: n.log}); err != nil {
		return err
	}
	if err := n.openAdmin(); err != nil {
		return err
	}
	n.warnOfOpenPorts()
	n.log.Info("the node has started", "broker", n.config.BrokerName, "node", n.options.Name,
		"version", n.options.Version, "data", n.options.DataDir, "console", n.adminURL)
	return nil
}

func (n *Node) closeParts() error {
	var errs []error
	if n.admin != nil {
		errs = append(errs, n.admin.Close())
	}
	if n.store != nil {
		errs = append(errs, n.store.Close())
	}
	if n.pool != nil {
		errs = append(errs, n.pool.Close())
	}
	return errors.Join(errs...)
}

func (n *Node) checkCluster() error {
	c := n.options.Cluster
	if c.Gossip == "" && (len(c.Join) > 0 || c.GossipAdvertise != "") {
		return errors.New("--join and --gossip-advertise need a gossip port; give --gossip too")
	}
	return nil
}

func (n *Node) joinPool() (err error) {
	c := n.options.Cluster
	if c.Gossip == "" {
		return nil
	}
	var key []byte
	if c.TLSDir != "" {
		if key, err = gossip.ReadKey(filepath.Join(c.TLSDir, "gossip.key")); err != nil {
			return err
		}
	}
	n.pool, err = gossip.Start(gossip.Config{
		Node: n.options.Name, Broker: n.config.BrokerName, Listen: c.Gossip, Advertise: c.GossipAdvertise,
		Join: c.Join, Key: key, Insecure: c.Insecure, Logger: n.log,
	})
	return err
}

func (n *Node) groupOptions() raftstore.GroupOptions {
	c := n.options.Cluster
	group := raftstore.GroupOptions{
		Broker: n.config.BrokerName, Node: n.options.Name, Listen: c.Raft, Advertise: c.RaftAdvertise,
		Replicas: c.Replicas, Witness: c.Witness, Timeout: c.ElectionTimeout, Insecure: c.Insecure,
	}
	if n.pool != nil {
		group.Discovery = n.pool
	}
	if c.TLSDir != "" {
		group.TLS = raftstore.GroupTLS{CAFile: filepath.Join(c.TLSDir, "ca.pem"),
			CertFile: filepath.Join(c.TLSDir, "node.pem"), KeyFile: filepath.Join(c.TLSDir, "node-key.pem")}
	}
	return group
}

func (n *Node) openAdmin() error {
	if n.options.HTTP == "" {
		return nil
	}
	listener, err := net.Listen("tcp", n.options.HTTP)
	if err != nil {
		return fmt.Errorf("open the admin port: %w; stop what holds it, or choose another with --http", err)
	}
	options := admin.Options{
		Listener: listener, Node: n.options.Name, Version: n.options.Version, Pprof: n.options.Pprof, Logger: n.log,
		Cluster: admin.NewCluster(n.store, n.pool), Gate: n.guard.Gate(), Backup: n.store.Backup, Reload: n.reloadForAdmin,
	}
	n.adminURL = "http://" + boundAddress(n.options.HTTP, listener.Addr())
	if n.config.Admin.TLS {
		options.TLS, n.adminURL = n.certs.Admin(), "https://"+boundAddress(n.options.HTTP, listener.Addr())
	}
	n.admin = admin.New(options)
	if n.pool != nil {
		n.pool.SetAdminURL(n.adminURL)
	}
	return nil
}

// boundAddress keeps the host as it was given, which a certificate may name, with the port that was bound.
func boundAddress(given string, bound net.Addr) string {
	host, _, _ := net.SplitHostPort(given) // Listen has accepted it
	if host == "" {
		return bound.String()
	}
	_, port, _ := net.SplitHostPort(bound.String())
	return net.JoinHostPort(host, port)
}

func (n *Node) warnOfOpenPorts() {
	for _, l := range n.listeners {
		host, _, _ := net.SplitHostPort(l.Addr)
		if !n.guard.Required() && !l.NeedClientAuth && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			n.log.Warn("a client port is open beyond loopback with no authentication; add a simpleAuthenticationPlugin, or bind it to 127.0.0.1",
				"connector", l.Name, "address", l.Addr)
		}
	}
}
