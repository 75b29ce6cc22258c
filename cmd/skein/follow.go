package main

import (
	"context"
	"log/slog"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/kube"
	"github.com/skeinmq/skein/cmd/skein/internal/remote"
)

func init() { register(newFollowCommand) }

const serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

func newFollowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "follow",
		Short: "Point a Kubernetes Service at this pod while its node is master",
		Long: `Follow runs beside a node, in the same pod of a StatefulSet. Whenever that node serves
clients, it narrows the Service's selector to the pod's name.`,
		Example: "  skein follow --service skein --pod skein-0",
		Args:    cobra.NoArgs,
	}
	conn := remote.AddFlags(cmd)
	name := cmd.Flags().String("service", "", "`name` of the Service for clients")
	pod := cmd.Flags().String("pod", "", "`name` of this pod")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
		if *name == "" || *pod == "" || host == "" {
			return usageError("follow needs --service and --pod, and runs only in a Kubernetes pod")
		}
		service, err := kube.NewService("https://"+net.JoinHostPort(host, port), serviceAccountDir, *name)
		if err != nil {
			return err
		}
		node, err := conn.Client()
		if err != nil {
			return err
		}
		kube.Follow(cmd.Context(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)),
			func(ctx context.Context) bool { return node.Probe(ctx, "/readyz") == nil },
			func(ctx context.Context) error { return service.Select(ctx, *pod) })
		return nil
	}
	return cmd
}
