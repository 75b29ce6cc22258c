package membership

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// routineErrors begin the errors that Raft logs many times a second while a
// node is away. The group reports the absence once, in its own words.
var routineErrors = []string{
	"failed to heartbeat", "failed to appendEntries", "failed to make requestVote", "failed to decode incoming command",
	"failed to flush response", "failed to accept connection", "failed to install snapshot", "failed to get log",
	"peer has newer term",
}

// raftLogger passes Raft's errors to slog, and all else at debug level.
type raftLogger struct {
	hclog.Logger
	log *slog.Logger
}

func newRaftLogger(log *slog.Logger) hclog.Logger { return raftLogger{hclog.NewNullLogger(), log} }

func (l raftLogger) Debug(msg string, args ...any) { l.emit(slog.LevelDebug, msg, args) }
func (l raftLogger) Info(msg string, args ...any)  { l.emit(slog.LevelDebug, msg, args) }
func (l raftLogger) Warn(msg string, args ...any)  { l.emit(slog.LevelDebug, msg, args) }

func (l raftLogger) Error(msg string, args ...any) {
	level := slog.LevelWarn
	if slices.ContainsFunc(routineErrors, func(prefix string) bool { return strings.HasPrefix(msg, prefix) }) {
		level = slog.LevelDebug
	}
	l.emit(level, msg, args)
}

func (l raftLogger) emit(level slog.Level, msg string, args []any) {
	if !l.log.Enabled(context.Background(), level) {
		return
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		if f, ok := arg.(hclog.Format); ok && len(f) > 0 {
			texts[i] = fmt.Sprintf(fmt.Sprint(f[0]), f[1:]...)
		} else {
			texts[i] = fmt.Sprint(arg)
		}
	}
	l.log.Log(context.Background(), level, "raft: "+msg, texts...)
}

const (
	noticeInterval = 30 * time.Second
	maxNotices     = 64
)

// notices logs a lasting condition when it begins, and seldom afterwards.
type notices struct {
	log  *slog.Logger
	mu   sync.Mutex
	last map[string]time.Time
}

// say logs msg unless it has lately done so about the same subject.
func (n *notices) say(level slog.Level, subject, msg string, args ...any) {
	n.mu.Lock()
	if n.last == nil || len(n.last) > maxNotices {
		n.last = map[string]time.Time{}
	}
	fresh := time.Since(n.last[msg+subject]) > noticeInterval
	if fresh {
		n.last[msg+subject] = time.Now()
	}
	n.mu.Unlock()
	if fresh {
		n.log.Log(context.Background(), level, msg, args...)
	}
}
