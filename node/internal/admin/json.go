package admin

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

const (
	maxRequestBytes = 16 << 20
	// stallTimeout is how long a client may take over a request's body, or
	// over one write of the answer.
	stallTimeout = time.Minute

	defaultPageSize = 100
	maxPageSize     = 1000
)

var statusOf = map[adminapi.Code]int{
	adminapi.CodeInvalid:         http.StatusBadRequest,
	adminapi.CodeUnauthenticated: http.StatusUnauthorized,
	adminapi.CodeForbidden:       http.StatusForbidden,
	adminapi.CodeNotFound:        http.StatusNotFound,
	adminapi.CodeConflict:        http.StatusConflict,
	adminapi.CodeNotMaster:       http.StatusServiceUnavailable,
	adminapi.CodeUnavailable:     http.StatusServiceUnavailable,
	adminapi.CodeInternal:        http.StatusInternalServerError,
}

func (s *Server) answer(h handle) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if value, err := h(w, r); err != nil {
			s.refuse(w, r, err)
		} else if value != nil {
			writeJSON(w, http.StatusOK, value)
		}
	})
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal := asRefusal(err)
	switch {
	case refusal.Code == adminapi.CodeUnauthenticated:
		w.Header().Set("WWW-Authenticate", `Basic realm="Skein", charset="UTF-8"`)
	case refusal.Code == adminapi.CodeInternal && r.Context().Err() == nil:
		s.log.Error("an admin request failed", "path", r.URL.Path, "error", err)
	}
	writeJSON(w, statusOf[refusal.Code], refusal)
}

func asRefusal(err error) *adminapi.Error {
	err = coded(err, brokerCodes)
	if refusal, ok := errors.AsType[*adminapi.Error](err); ok {
		return &adminapi.Error{Code: refusal.Code, Message: err.Error(), Master: refusal.Master}
	}
	return &adminapi.Error{Code: adminapi.CodeInternal, Message: err.Error()}
}

func invalid(format string, args ...any) error {
	return adminapi.Errorf(adminapi.CodeInvalid, format, args...)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(impatient{w}).Encode(value) // a client that left needs no answer
}

// impatient gives up on a client that stops reading.
type impatient struct{ w http.ResponseWriter }

func (i impatient) Write(p []byte) (int, error) {
	if err := http.NewResponseController(i.w).SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return i.w.Write(p)
}

// lines is an answer of one JSON value a line, each sent at once.
type lines struct{ w http.ResponseWriter }

func newLines(w http.ResponseWriter) lines {
	w.Header().Set("Content-Type", "application/x-ndjson")
	return lines{w}
}

func (l lines) write(value any) error {
	if err := json.NewEncoder(impatient(l)).Encode(value); err != nil {
		return err
	}
	return http.NewResponseController(l.w).Flush()
}

// readJSON refuses unknown fields: a purge with a misspelt "selector" must not
// become a purge of everything.
func readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	control := http.NewResponseController(w)
	if err := control.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return err
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	err := decoder.Decode(into)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return invalid("the request is larger than %d MiB; send large messages with a client", maxRequestBytes>>20)
	}
	if err != nil {
		return invalid("the request is not the JSON that %s describes: %v", adminapi.PathOpenAPI, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return invalid("the request holds more than one JSON value")
	}
	return control.SetReadDeadline(time.Time{})
}

// number reads an optional query parameter.
func number(r *http.Request, name string, fallback, least, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, invalid("%s is %q; give a number from %d to %d", name, text, least, most)
	}
	return n, nil
}

// oneDestination reads the name of a single destination; a bare name is a queue's.
func oneDestination(text string) (message.Destination, error) {
	d, err := message.ParseDestination(text, message.Queue)
	if err != nil {
		return d, invalid("%v", err)
	}
	if d.IsComposite() || d.IsWildcard() {
		return d, invalid("%s names several destinations; name one", d)
	}
	return d, nil
}

// named is like oneDestination, but takes a pattern literally if a destination has that
// very name, as one has once a client has sent to it.
func (t *term) named(text string) (message.Destination, error) {
	d, err := oneDestination(text)
	if err != nil && d.IsWildcard() && !d.IsComposite() {
		if _, found := t.Broker.Destination(d); found {
			return d, nil
		}
	}
	return d, err
}

// existing is like named for one that must exist.
func (t *term) existing(text string) (message.Destination, adminapi.Destination, error) {
	d, err := t.named(text)
	if err != nil {
		return d, adminapi.Destination{}, err
	}
	view, found := t.Broker.Destination(d)
	if !found {
		return d, adminapi.Destination{}, t.noSuchDestination(d)
	}
	return d, destinationOf(view), nil
}

func (t *term) noSuchDestination(d message.Destination) error {
	for _, namesake := range []message.Destination{message.NewQueue(d.Name), message.NewTopic(d.Name)} {
		if _, found := t.Broker.Destination(namesake); found {
			return adminapi.Errorf(adminapi.CodeNotFound, "there is no %s, but there is %s", d, namesake)
		}
	}
	return adminapi.Errorf(adminapi.CodeNotFound, "there is no %s; names are case-sensitive, and `skein queues` and `skein topics` list them", d)
}

// existingQueue is like existing for what holds messages.
func (t *term) existingQueue(text string) (message.Destination, adminapi.Destination, error) {
	if d, err := t.named(text); err == nil && !d.IsQueue() {
		return d, adminapi.Destination{}, invalid("%s is a topic, whose messages belong to its subscribers; name a queue", d)
	}
	return t.existing(text)
}

// contains reports whether any of texts holds filter, which is in lower case.
func contains(filter string, texts ...string) bool {
	for _, text := range texts {
		if filter == "" || strings.Contains(strings.ToLower(text), filter) {
			return true
		}
	}
	return false
}
