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
