package rpc

import (
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skeinmq/skein/node/internal/broker"
)

var codesOfErrors = []struct {
	err  error
	code codes.Code
}{
	{broker.ErrClosed, codes.Unavailable},
	{broker.ErrRolledBack, codes.Aborted},
	{broker.ErrDenied, codes.PermissionDenied},
	{broker.ErrInvalidClientID, codes.AlreadyExists},
	{broker.ErrInvalidDestination, codes.InvalidArgument},
	{broker.ErrInvalidSelector, codes.InvalidArgument},
	{broker.ErrInvalidMessage, codes.InvalidArgument},
	{broker.ErrNoSpace, codes.ResourceExhausted},
	{broker.ErrLimit, codes.ResourceExhausted},
	{broker.ErrInUse, codes.FailedPrecondition},
	{broker.ErrIllegalState, codes.FailedPrecondition},
	{broker.ErrUnknownDelivery, codes.NotFound},
	{broker.ErrUnknownTransaction, codes.NotFound},
}

// statusOf gives an error of the broker its gRPC code. One that has a code keeps it.
func statusOf(err error) *status.Status {
	s, coded := status.FromError(err)
	if coded {
		return s
	}
	code := codes.Internal
	for _, known := range codesOfErrors {
		if errors.Is(err, known.err) {
			code = known.code
			break
		}
	}
	return status.New(code, strings.ToValidUTF8(err.Error(), "?"))
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}
