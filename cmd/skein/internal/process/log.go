// Package process makes the settings that belong to a whole process, and that a
// library such as node must therefore leave alone: global loggers and the garbage collector.
//
// This package is not offered to users.
package process

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"google.golang.org/grpc/grpclog"
)

// NewLogger returns the process's logger, and routes the standard library's and gRPC's logs into it.
func NewLogger(out io.Writer, format string, level slog.Level) (*slog.Logger, error) {
	var handler slog.Handler
	switch options := (&slog.HandlerOptions{Level: level}); format {
	case "text":
		handler = slog.NewTextHandler(out, options)
	case "json":
		handler = slog.NewJSONHandler(out, options)
	default:
		return nil, fmt.Errorf("--log-format %q is unknown; use text or json", format)
	}
	log := slog.New(handler)
	slog.SetDefault(log)
	// gRPC warns of every failed dial, which bridges report in their own words.
	library := log.With("library", "grpc")
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, lines(library.Debug), lines(library.Error)))
	return log, nil
}

// lines logs each write as one message.
type lines func(message string, args ...any)

func (log lines) Write(line []byte) (int, error) {
	log(strings.TrimSpace(string(line)))
	return len(line), nil
}
