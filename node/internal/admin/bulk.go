package admin

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/node/internal/selector"
	"github.com/skeinmq/skein/proto/adminapi"
	"github.com/skeinmq/skein/proto/message"
)

const progressInterval = 250 * time.Millisecond

// operation is what to do with the chosen messages, as the log tells it.
type operation string

const (
	purge     operation = "purged messages"
	move      operation = "moved messages"
	duplicate operation = "copied messages"
	retry     operation = "retried messages"
)

// selection is some of a queue's messages.
type selection struct {
	queue message.Destination
	broker.Selection
}

// bulk answers with lines of progress. A client that leaves stops the work.
func (s *Server) bulk(op operation) masterHandle {
	return func(t *term, w http.ResponseWriter, r *http.Request) (any, error) {
		var request adminapi.BulkRequest
		if err := readJSON(w, r, &request); err != nil {
			return nil, err
		}
		choice, most, err := t.choose(request)
		if err != nil {
			return nil, err
		}
		var count atomic.Int64
		choice.Progress = func(done int) { count.Store(int64(done)) }
		run, err := plan(t.Broker, op, choice, request.To)
		if err != nil {
			return nil, err
		}

		finished := make(chan error, 1)
		go func() {
			total, err := run(r.Context())
			count.Store(int64(total))
			finished <- t.blame(err)
		}()
		out, ticker := newLines(w), time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			// A failed write cancels the request's context, which ends run.
			select {
			case <-ticker.C:
				_ = out.write(adminapi.Progress{Done: count.Load(), Of: most})
			case err := <-finished:
				last := adminapi.Progress{Done: count.Load(), Of: most, Finished: err == nil}
				if err != nil {
					last.Error = asRefusal(err)
				}
				s.audit(r, string(op), "destination", choice.queue.String(), "messages", last.Done, "finished", last.Finished)
				_ = out.write(last)
				return nil, nil
			}
		}
	}
}

// choose also returns how many messages the choice can hold at most.
func (t *term) choose(request adminapi.BulkRequest) (selection, int64, error) {
	queue, state, err := t.existingQueue(request.Destination)
	if err != nil {
		return selection{}, 0, err
	}
	if request.Limit < 0 {
		return selection{}, 0, invalid("limit is %d; give a positive number, or 0 for no limit", request.Limit)
	}
	if request.IDs != nil && len(request.IDs) == 0 {
		return selection{}, 0, invalid("ids is empty; leave it out to choose every message")
	}
	selects, err := selector.Compile(request.Selector)
	if err != nil {
		return selection{}, 0, invalid("%v", err)
	}
	choice, most := selection{queue, broker.Selection{Limit: request.Limit}}, state.Depth
	ids := make(map[string]bool, len(request.IDs))
	for _, id := range request.IDs {
		ids[id] = true
	}
	if len(ids) > 0 || request.Selector != "" {
		choice.Match = func(m *message.Message) bool { return (len(ids) == 0 || ids[m.ID.String()]) && selects.Matches(m) }
	}
	if len(ids) > 0 && (choice.Limit == 0 || choice.Limit > len(ids)) {
		choice.Limit = len(ids) // so that the search stops at the last of them
	}
	if choice.Limit > 0 {
		most = min(most, int64(choice.Limit))
	}
	return choice, most, nil
}

func plan(b *broker.Broker, op operation, choice selection, to string) (func(context.Context) (int, error), error) {
	switch {
	case op != move && op != duplicate && to != "":
		return nil, invalid("only a move or a copy takes a destination in \"to\"")
	case op == purge:
		return func(ctx context.Context) (int, error) { return b.Purge(ctx, choice.queue, choice.Selection) }, nil
	case op == retry:
		return func(ctx context.Context) (int, error) { return b.Retry(ctx, choice.queue, choice.Selection) }, nil
	}
	target, err := oneDestination(to)
	if err != nil {
		return nil, err
	}
	if !target.IsQueue() || target == choice.queue {
		return nil, invalid("messages of %s cannot go to %s; name another queue", choice.queue, target)
	}
	if op == duplicate {
		return func(ctx context.Context) (int, error) { return b.Copy(ctx, choice.queue, target, choice.Selection) }, nil
	}
	return func(ctx context.Context) (int, error) { return b.Move(ctx, choice.queue, target, choice.Selection) }, nil
}
