package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skeinmq/skein/cmd/skein/internal/remote"
	"github.com/skeinmq/skein/node/client"
	"github.com/skeinmq/skein/proto/adminapi"
)

// clientFlags say how send, receive and watch reach a broker's client port.
type clientFlags struct {
	url, user, password, clientID string
	ca, cert, key                 string
	connectTimeout                time.Duration
}

func addClientFlags(cmd *cobra.Command) *clientFlags {
	f, set := new(clientFlags), cmd.Flags()
	set.StringVar(&f.url, "url", "", "the broker's client `address`, its nodes' with commas, or a failover: URL (SKEIN_URL; default tcp://127.0.0.1:61616)")
	set.StringVar(&f.user, "user", "", "user `name` (SKEIN_USER)")
	set.StringVar(&f.password, "password", "", "password; prefer SKEIN_PASSWORD, which other users cannot see")
	set.StringVar(&f.clientID, "client-id", "", "the JMS client `ID`, which owns durable subscriptions")
	set.StringVar(&f.ca, "tls-ca", "", "PEM `file` of the CA to trust; implies TLS")
	set.StringVar(&f.cert, "tls-cert", "", "PEM `file` of a client certificate")
	set.StringVar(&f.key, "tls-key", "", "PEM `file` of its key")
	set.DurationVar(&f.connectTimeout, "connect-timeout", 10*time.Second, "how long to wait for a master")
	return f
}

// use connects, runs work, and gives the broker's refusals their exit codes.
func (f *clientFlags) use(ctx context.Context, work func(*client.Client) error) error {
	tlsConfig, err := remote.TLSConfig(f.ca, f.cert, f.key)
	if err != nil {
		return err
	}
	dialing, cancel := context.WithTimeout(ctx, f.connectTimeout)
	defer cancel()
	c, err := client.Dial(dialing, client.Options{
		Addresses: addresses(cmp.Or(f.url, os.Getenv("SKEIN_URL"), "tcp://127.0.0.1:61616")),
		User:      cmp.Or(f.user, os.Getenv("SKEIN_USER")), Password: cmp.Or(f.password, os.Getenv("SKEIN_PASSWORD")),
		ClientID: f.clientID, TLS: tlsConfig,
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return adminapi.Errorf(adminapi.CodeUnavailable, "%v\nstart a broker, or name its nodes with --url", err)
	}
	if err != nil {
		return refusal(err)
	}
	err = work(c)
	return cmp.Or(refusal(err), c.Close())
}

// addresses reads a list with commas. It also takes the URL that a JMS client has, such as
// failover:(tcp://a:61616,tcp://b:61616)?randomize=false, whose options it passes over.
func addresses(url string) []string {
	if inner, found := strings.CutPrefix(url, "failover:"); found {
		url, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(inner, "//"), "("), ")")
	}
	list := strings.Split(url, ",")
	for i, address := range list {
		list[i], _, _ = strings.Cut(strings.TrimSpace(address), "?")
	}
	return list
}

var refusalCodes = map[codes.Code]adminapi.Code{
	codes.InvalidArgument:  adminapi.CodeInvalid,
	codes.Unauthenticated:  adminapi.CodeUnauthenticated,
	codes.PermissionDenied: adminapi.CodeForbidden,
	codes.NotFound:         adminapi.CodeNotFound,
}

func refusal(err error) error {
	if s, coded := status.FromError(err); err != nil && coded {
		return adminapi.Errorf(cmp.Or(refusalCodes[s.Code()], adminapi.CodeConflict), "%s", s.Message())
	}
	return err
}
