package remote

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/skeinmq/skein/proto/adminapi"
)

const pageSize = 1000

// List fetches the pages of a list, up to limit items; 0 is no limit.
func List[T any](ctx context.Context, c *Client, path string, filter url.Values, limit int) ([]T, error) {
	query := url.Values{}
	maps.Copy(query, filter)
	items := []T{}
	for {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-len(items))
		}
		query.Set("offset", strconv.Itoa(len(items)))
		query.Set("limit", strconv.Itoa(size))
		var page adminapi.Page[T]
		if err := c.Get(ctx, path, query, &page); err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if len(page.Items) == 0 || len(items) >= page.Total || len(items) == limit {
			return items, nil
		}
	}
}

// Destination describes one destination; a bare name is a queue's.
func (c *Client) Destination(ctx context.Context, name string) (adminapi.Destination, error) {
	list, err := List[adminapi.Destination](ctx, c, adminapi.PathDestinations, url.Values{"destination": {name}}, 1)
	if err != nil {
		return adminapi.Destination{}, err
	}
	if len(list) == 0 {
		return adminapi.Destination{}, adminapi.Errorf(adminapi.CodeNotFound, "there is no %s", name)
	}
	return list[0], nil
}

// Browse fetches up to limit messages, or all if it is 0, and reports whether
// it stopped before the queue's end.
func (c *Client) Browse(ctx context.Context, filter url.Values, limit int, report func(found int)) (list []adminapi.Message, more bool, err error) {
	query, list := maps.Clone(filter), []adminapi.Message{}
	for {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-len(list))
		}
		query.Set("limit", strconv.Itoa(size))
		var page adminapi.Messages
		if err := c.Get(ctx, adminapi.PathMessages, query, &page); err != nil {
			return nil, false, err
		}
		if list = append(list, page.Items...); page.Next == "" || limit > 0 && len(list) >= limit {
			return list, page.Next != "", nil
		}
		query.Set("cursor", page.Next)
		report(len(list))
	}
}

// Bulk runs a purge, a move or a retry, calls report as it advances, and
// returns the last progress, also with an error.
func (c *Client) Bulk(ctx context.Context, path string, request adminapi.BulkRequest, report func(adminapi.Progress)) (adminapi.Progress, error) {
	var last adminapi.Progress
	body, err := c.Open(ctx, http.MethodPost, path, nil, request)
	if err != nil {
		return last, err
	}
	defer body.Close()
	for lines := json.NewDecoder(body); !last.Finished; {
		if err := lines.Decode(&last); ctx.Err() != nil {
			return last, ctx.Err()
		} else if err != nil {
			return last, adminapi.Errorf(adminapi.CodeUnavailable,
				"lost %s after at least %d messages: %v; run the command again for the rest", c.current, last.Done, err)
		}
		if last.Error != nil {
			return last, last.Error
		}
		report(last)
	}
	return last, nil
}
