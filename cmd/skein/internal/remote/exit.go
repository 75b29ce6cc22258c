package remote

import (
	"context"
	"errors"

	"github.com/skeinmq/skein/proto/adminapi"
)

// The exit codes of the command line.
const (
	ExitFailed      = 1
	ExitUsage       = 2 // a wrong flag, argument, name or selector
	ExitUnavailable = 3 // no node answers, or there is no master
	ExitDenied      = 4
	ExitNotFound    = 5
	ExitStuck       = 6 // `skein explain` found messages that do not move
	ExitInterrupted = 130
)

// ErrStuck is how `skein explain` asks for ExitStuck.
var ErrStuck = errors.New("messages are not moving")

// ExitCode is the exit code for a command's error.
func ExitCode(err error) int {
	var refusal *adminapi.Error
	switch {
	case err == nil:
		return 0
	case errors.Is(err, ErrStuck):
		return ExitStuck
	case errors.Is(err, context.Canceled):
		return ExitInterrupted
	case !errors.As(err, &refusal):
		return ExitFailed
	}
	switch refusal.Code {
	case adminapi.CodeInvalid:
		return ExitUsage
	case adminapi.CodeUnavailable, adminapi.CodeNotMaster:
		return ExitUnavailable
	case adminapi.CodeUnauthenticated, adminapi.CodeForbidden:
		return ExitDenied
	case adminapi.CodeNotFound:
		return ExitNotFound
	default:
		return ExitFailed
	}
}
