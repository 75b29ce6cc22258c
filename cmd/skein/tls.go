package main

import (
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/cmd/skein/internal/pki"
)

func init() { register(newTLSCommand) }

const maxCertificateDays = 36500

func newTLSCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tls",
		Short:   "Make the certificates and keys of a cluster",
		Example: "  skein tls init",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newTLSInitCommand())
	return cmd
}

func newTLSInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make a CA, a node certificate and a gossip key",
		Example: `  skein tls init --dir /etc/skein/tls
  skein tls init --host mq1.example.com,mq2.example.com,mq3.example.com`,
		Args: cobra.NoArgs,
	}
	out := output.AddFlags(cmd)
	dir := cmd.Flags().String("dir", "tls", "`directory` to write to; no file in it is overwritten")
	hosts := cmd.Flags().StringSlice("host", nil, "`names` and IP addresses for the certificate; only clients check them, nodes do not")
	days := cmd.Flags().Int("days", 3650, "how long the certificates are valid")
	cmd.RunE = func(*cobra.Command, []string) error {
		if *days < 1 || *days > maxCertificateDays {
			return usageError("--days is %d; give a number from 1 to %d", *days, maxCertificateDays)
		}
		if err := pki.Init(*dir, *hosts, time.Duration(*days)*24*time.Hour); err != nil {
			return err
		}
		path := func(name string) string { return filepath.Join(*dir, name) }
		files := map[string]string{
			"ca": path(pki.CAFile), "caKey": path(pki.CAKeyFile),
			"cert": path(pki.CertFile), "key": path(pki.KeyFile), "gossipKey": path(pki.GossipKeyFile),
		}
		return out.Print(files, func(t *output.Text) {
			t.Row(files["ca"], "the CA's certificate")
			t.Row(files["cert"], "the nodes' certificate")
			t.Row(files["key"], "its key (secret)")
			t.Row(files["gossipKey"], "the gossip key (secret)")
			t.Row(files["caKey"], "the CA's key (secret; no node needs it)")
			t.Line("")
			t.Line("Copy the first four to every node, and start each with --cluster-tls %s", *dir)
		})
	}
	return cmd
}
