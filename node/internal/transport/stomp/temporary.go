package stomp

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/skeinmq/skein/node/internal/broker"
	"github.com/skeinmq/skein/proto/message"
)

// maxTemporaryPath bounds a name that the broker never sees, and so never checks.
const maxTemporaryPath = 4096

// temporaries maps a connection's own names, such as /temp-queue/replies, to
// the temporary destinations that the broker has for them.
type temporaries struct {
	connection *broker.Connection
	byPath     map[string]message.Destination // reader only

	mu    sync.Mutex
	paths map[message.Destination]string
}

// Resolve implements stomp.Temporaries. Only the reader calls it.
func (t *temporaries) Resolve(path string, kind message.Kind) (message.Destination, error) {
	if d, known := t.byPath[path]; known {
		return d, nil
	}
	if len(t.byPath) >= maxTemporaries || len(path) > maxTemporaryPath {
		return message.Destination{}, fmt.Errorf("%w: a connection has at most %d temporary destinations, with names of at most %d bytes; reuse one",
			broker.ErrLimit, maxTemporaries, maxTemporaryPath)
	}
	// Java clients read the owner and a number out of the name.
	d := message.Destination{Kind: kind, Name: t.connection.Info().ID + ":" + strconv.Itoa(len(t.byPath)+1)}
	if err := t.connection.AddDestination(d); err != nil {
		return message.Destination{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byPath == nil {
		t.byPath, t.paths = map[string]message.Destination{}, map[message.Destination]string{}
	}
	path = strings.Clone(path) // or it would keep its whole frame alive
	t.byPath[path], t.paths[d] = d, path
	return d, nil
}

// Path implements stomp.Temporaries.
func (t *temporaries) Path(d message.Destination) (string, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	path, own := t.paths[d]
	return path, own
}
