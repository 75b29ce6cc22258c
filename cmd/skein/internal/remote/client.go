// Package remote is the command line's client of the admin API. It is not
// offered to users.
//
// A request that a slave refuses is repeated at the master, and one that meets
// an election waits for it. A request that may have been carried out is never
// repeated, and credentials never follow a redirection from HTTPS to HTTP.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
)

const (
	retryPause   = 100 * time.Millisecond
	maxErrorBody = 1 << 20
)

// Client talks to one broker. It is for one goroutine.
type Client struct {
	seeds          []string // base URLs, from --admin
	current        string   // the base URL that last answered
	user, password string
	timeout        time.Duration
	http           *http.Client
}

// URL is the base URL of the node that last answered.
func (c *Client) URL() string { return c.current }

// Get decodes the answer to a GET into out.
func (c *Client) Get(ctx context.Context, path string, query url.Values, out any) error {
	return c.call(ctx, http.MethodGet, path, query, nil, out)
}

// Post sends in as JSON and decodes the answer into out. Either may be nil.
func (c *Client) Post(ctx context.Context, path string, in, out any) error {
	return c.call(ctx, http.MethodPost, path, nil, in, out)
}

// Delete decodes the answer to a DELETE into out, which may be nil.
func (c *Client) Delete(ctx context.Context, path string, query url.Values, out any) error {
	return c.call(ctx, http.MethodDelete, path, query, nil, out)
}

// FindMaster waits for the master, and makes it the node that is asked first.
func (c *Client) FindMaster(ctx context.Context) error {
	// Any route would do that only a master answers; this one is cheap.
	return c.Get(ctx, adminapi.PathVirtual, url.Values{"limit": {"1"}}, nil)
}

// Probe asks the first node, and no other, for a health check.
func (c *Client) Probe(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.current+path, nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("%w%s", err, tlsHint(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 100))
		return fmt.Errorf("%s answered %s: %s", request.URL, response.Status, bytes.TrimSpace(text))
	}
	return nil
}

func (c *Client) call(ctx context.Context, method, path string, query url.Values, in, out any) error {
	body, err := c.Open(ctx, method, path, query, in)
	if err != nil {
		return err
	}
	defer body.Close()
	if out == nil {
		return nil
	}
	decoder := json.NewDecoder(body)
	decoder.UseNumber() // a long property must not pass through a float
	if err := decoder.Decode(out); err != nil {
		return fmt.Errorf("read the answer of %s: %w; is that a Skein admin port?", c.current, err)
	}
	return nil
}

// Open returns the body of a successful answer, for streams such as a backup.
// The timeout bounds the wait for the answer's start, not its length. A refusal
// is an *adminapi.Error.
func (c *Client) Open(ctx context.Context, method, path string, query url.Values, in any) (io.ReadCloser, error) {
	var payload []byte
	if in != nil {
		var err error
		if payload, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	deadline := time.Now().Add(c.timeout)
	for {
		body, electing, err := c.round(ctx, method, path, payload)
		if !electing || time.Now().Add(retryPause).After(deadline) {
			return body, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(retryPause):
		}
	}
}

// round asks each known node once, and each master that one of them names.
// electing reports that nodes answered but no master did.
func (c *Client) round(ctx context.Context, method, path string, payload []byte) (body io.ReadCloser, electing bool, err error) {
	var slaveSaid, dialFailed error
	asked := map[string]bool{}
	for todo := append([]string{c.current}, c.seeds...); len(todo) > 0 && len(asked) < len(c.seeds)+8; {
		base := todo[0]
		if todo = todo[1:]; asked[base] {
			continue
		}
		asked[base] = true
		body, err := c.ask(ctx, method, base, path, payload)
		var refusal *adminapi.Error
		var op *net.OpError
		switch {
		case err == nil:
			c.current = base
			return body, false, nil
		case errors.As(err, &refusal) && refusal.Code == adminapi.CodeNotMaster:
			slaveSaid = err
			if strings.HasPrefix(base, "https:") && strings.HasPrefix(refusal.Master, "http:") {
				return nil, false, fmt.Errorf("%w; not following it, because it has no TLS", err)
			}
			if refusal.Master != "" {
				todo = append([]string{strings.TrimSuffix(refusal.Master, "/")}, todo...)
			}
		case errors.As(err, &op) && op.Op == "dial" && ctx.Err() == nil:
			dialFailed = adminapi.Errorf(adminapi.CodeUnavailable,
				"cannot reach %s: %v; start a broker with `skein run`, or give its admin address with --admin", base, op.Err)
		default:
			return nil, false, err
		}
	}
	if slaveSaid != nil {
		return nil, true, errors.Join(slaveSaid, dialFailed)
	}
	return nil, false, dialFailed
}

func (c *Client) ask(ctx context.Context, method, base, path string, payload []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	if payload != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		var op *net.OpError
		if ctx.Err() != nil || errors.As(err, &op) && op.Op == "dial" {
			return nil, err
		}
		return nil, adminapi.Errorf(adminapi.CodeUnavailable, "no answer from %s: %v%s", base, errors.Unwrap(err), tlsHint(err))
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	refusal := new(adminapi.Error)
	if json.Unmarshal(text, refusal) != nil || refusal.Code == "" {
		if bytes.Contains(text, []byte("HTTPS server")) {
			return nil, fmt.Errorf("%s uses TLS; write its address with https://", base)
		}
		return nil, fmt.Errorf("%s answered %s; is that a Skein admin port?", base, response.Status)
	}
	return nil, refusal
}
