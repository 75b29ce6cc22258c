// Package kube points a Kubernetes Service at the pod of a broker's master. It
// is not offered to users.
//
// Readiness cannot do that: slaves would never be ready, so no rolling update
// would finish. Only a node that serves clients writes, and the selector holds
// one name, so a master that has died leaves nothing to clean up.
package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	pollInterval = 250 * time.Millisecond
	// renewInterval bounds how long a late write by the former master, or a re-applied manifest, stands.
	renewInterval = 5 * time.Second
	retryInterval = time.Second
	podNameLabel  = "statefulset.kubernetes.io/pod-name"
)

// Service is the Service to steer, and the way to the API server.
type Service struct {
	url, tokenFile string
	client         *http.Client
}

// NewService reads ca.crt and namespace from a service account's directory.
func NewService(api, accountDir, name string) (*Service, error) {
	namespace, err := os.ReadFile(filepath.Join(accountDir, "namespace"))
	if err != nil {
		return nil, fmt.Errorf("%w; run this in a pod that mounts its service account", err)
	}
	ca, err := os.ReadFile(filepath.Join(accountDir, "ca.crt"))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	address, err := url.JoinPath(api, "api/v1/namespaces", strings.TrimSpace(string(namespace)), "services", name)
	if err != nil {
		return nil, err
	}
	return &Service{
		url: address, tokenFile: filepath.Join(accountDir, "token"),
		client: &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
	}, nil
}

// Select narrows the Service to one pod.
func (s *Service) Select(ctx context.Context, pod string) error {
	token, err := os.ReadFile(s.tokenFile) // each time, because the kubelet rotates it
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]any{"spec": map[string]any{"selector": map[string]string{podNameLabel: pod}}})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPatch, s.url, bytes.NewReader(patch))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	request.Header.Set("Content-Type", "application/merge-patch+json")
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %.300s; the pod's service account needs the verb patch on this Service", response.Status, answer)
	}
	return err
}

// Follow calls claim when the node becomes master, and again and again while it is, until ctx ends.
func Follow(ctx context.Context, log *slog.Logger, isMaster func(context.Context) bool, claim func(context.Context) error) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var due time.Time
	for selected := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if !isMaster(ctx) {
			selected, due = false, time.Time{}
			continue
		}
		if time.Now().Before(due) {
			continue
		}
		if err := claim(ctx); err != nil {
			log.Error("cannot point the Service at this master", "error", err)
			selected, due = false, time.Now().Add(retryInterval)
			continue
		}
		if !selected {
			log.Info("the Service points at this master")
		}
		selected, due = true, time.Now().Add(renewInterval)
	}
}
