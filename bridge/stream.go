package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/skeinmq/skein/proto/bridge/v1"
)

const (
	// partSize is where a frame is cut, so that gRPC's limits never refuse a large message,
	// and a slow link shows signs of life while it carries one.
	partSize = 1 << 20
	// readBudget bounds the frames that are read and not yet committed. A peer that keeps
	// within its credit never reaches it.
	readBudget = 2 * linkWindow
	frameCost  = 256 // what any frame takes of that budget
	// maxQueued bounds the frames that wait for a peer that does not read.
	maxQueued = 1 << 16
)

var errHungUp = errors.New("the peer closed the link")

// frames is either end of the gRPC stream.
type frames interface {
	Send(*pb.Frame) error
	Recv() (*pb.Frame, error)
}

// stream is the wire of a real session: one reader and one writer around gRPC.
type stream struct {
	grpc   frames
	cancel context.CancelCauseFunc
	wake   chan struct{}

	mu     sync.Mutex
	queued []*pb.Frame
}

func newStream(grpc frames, cancel context.CancelCauseFunc) *stream {
	return &stream{grpc: grpc, cancel: cancel, wake: make(chan struct{}, 1)}
}

func (s *stream) close(cause error) { s.cancel(cause) }

func (s *stream) send(f *pb.Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queued) == maxQueued {
		s.cancel(errors.New("the peer has stopped reading"))
		return
	}
	s.queued = append(s.queued, f)
	signal(s.wake)
}

func (s *stream) write(ctx context.Context) {
	var batch []*pb.Frame
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
		s.mu.Lock()
		batch, s.queued = s.queued, batch[:0]
		s.mu.Unlock()
		for _, f := range batch {
			if err := s.writeFrame(f); err != nil {
				if !errors.Is(err, io.EOF) { // then the reader is about to learn the cause
					s.cancel(plain(err))
				}
				return
			}
		}
		clear(batch)
	}
}

func (s *stream) writeFrame(f *pb.Frame) error {
	if proto.Size(f) <= partSize {
		return s.grpc.Send(f)
	}
	rest, err := proto.Marshal(f)
	for err == nil && len(rest) > 0 {
		n := min(len(rest), partSize)
		err = s.grpc.Send(&pb.Frame{Kind: &pb.Frame_Part{Part: &pb.Part{Data: rest[:n], Last: n == len(rest)}}})
		rest = rest[n:]
	}
	return err
}

// read hands each frame to deliver, until the stream fails or a frame has more than limit bytes.
func (s *stream) read(ctx context.Context, limit int, deliver func(f *pb.Frame, done func())) error {
	budget := semaphore.NewWeighted(readBudget)
	var parts []byte
	for {
		f, err := s.grpc.Recv()
		if err != nil {
			return plain(err)
		}
		if part := f.GetPart(); part != nil {
			if len(part.GetData()) > limit-len(parts) {
				return fmt.Errorf("%w: it sent a frame of more than %d bytes, which maxFrameSize does not allow", errProtocol, limit)
			}
			parts, f = append(parts, part.GetData()...), &pb.Frame{}
			if part.GetLast() {
				if err := proto.Unmarshal(parts, f); err != nil {
					return fmt.Errorf("%w: %w", errProtocol, err)
				}
				parts = nil
			}
		}
		size := min(int64(proto.Size(f))+frameCost, readBudget)
		if err := budget.Acquire(ctx, size); err != nil {
			return err
		}
		deliver(f, func() { budget.Release(size) })
	}
}

// plain takes gRPC's wrapping off an error, for an operator to read.
func plain(err error) error {
	if errors.Is(err, io.EOF) {
		return errHungUp
	}
	if s, ok := status.FromError(err); ok {
		return errors.New(s.Message())
	}
	return err
}
