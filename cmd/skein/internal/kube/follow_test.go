package kube

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestSelectPatchesTheService(t *testing.T) {
	requests := make(chan string, 1)
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer good" {
			http.Error(w, "not you", http.StatusForbidden)
			return
		}
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprintf("%s %s %s %s", r.Method, r.URL.Path, r.Header.Get("Content-Type"), body)
	}))
	defer api.Close()
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("namespace", "shop\n")
	write("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})))
	write("token", "stale")
	service, err := NewService(api.URL, dir, "skein")
	if err != nil {
		t.Fatal(err)
	}
	service.client.Timeout = time.Minute
	if err := service.Select(t.Context(), "skein-1"); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("with a stale token: %v", err)
	}
	write("token", "good")
	if err := service.Select(t.Context(), "skein-1"); err != nil {
		t.Fatal(err)
	}
	want := `PATCH /api/v1/namespaces/shop/services/skein application/merge-patch+json {"spec":{"selector":{"statefulset.kubernetes.io/pod-name":"skein-1"}}}`
	if got := <-requests; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOnlyAMasterClaimsAndItRetriesAndRenews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		isMaster := func(context.Context) bool {
			s := time.Since(start).Seconds()
			return s >= 2 && s < 9 || s >= 10 && s < 11
		}
		var claims []time.Duration
		Follow(ctx, slog.New(slog.DiscardHandler), isMaster, func(context.Context) error {
			if claims = append(claims, time.Since(start)); len(claims) == 1 {
				return errors.New("refused")
			}
			return nil
		})
		if got := fmt.Sprint(claims); got != "[2s 3s 8s 10s]" {
			t.Errorf("claimed at %s", got)
		}
	})
}
