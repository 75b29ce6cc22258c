package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
)

const (
	// MaxHeadSize bounds a frame's command and headers together.
	MaxHeadSize = 1 << 20
	// maxCommandSize ends a connection that speaks something else at its first line.
	maxCommandSize = 1024
	bufferSize     = 4 << 10
	// keptScratch is the most that a connection holds on to between frames.
	keptScratch = 32 << 10
)

// Reader reads frames from a stream. Its fields may be changed between frames.
type Reader struct {
	Version      Version
	MaxFrameSize int // of the command, the headers and the body together
	MaxHeaders   int

	in      *bufio.Reader
	scratch []byte
}

// NewReader returns a Reader of STOMP 1.0 with the given limits.
func NewReader(in io.Reader, maxFrameSize, maxHeaders int) *Reader {
	return &Reader{MaxFrameSize: maxFrameSize, MaxHeaders: maxHeaders, in: bufio.NewReaderSize(in, bufferSize)}
}

// Read skips heart-beats and reads the next frame into f. The slices f.Headers
// and f.Body are valid until the next call; the strings may be kept. After an
// error f holds the headers that could be read, and the stream is out of step.
func (r *Reader) Read(f *Frame) error {
	clear(f.Headers)
	*f = Frame{Headers: f.Headers[:0]}
	if cap(r.scratch) > keptScratch {
		r.scratch = nil
	}
	if err := r.skipHeartBeats(); err != nil {
		return err
	}
	err := r.readHead()
	if err == nil {
		size := len(r.scratch)
		if err = r.parseHead(string(r.scratch), f); err == nil {
			err = r.readBody(f, r.MaxFrameSize-size)
		}
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// skipHeartBeats also skips NULs, which some clients send twice.
func (r *Reader) skipHeartBeats() error {
	for {
		c, err := r.in.ReadByte()
		if err != nil {
			return err
		}
		if c != '\n' && c != '\r' && c != 0 {
			return r.in.UnreadByte()
		}
	}
}

// arrived waits for at least one byte and returns all that are buffered.
func (r *Reader) arrived() ([]byte, error) {
	if _, err := r.in.Peek(1); err != nil {
		return nil, err
	}
	return r.in.Peek(r.in.Buffered())
}

// consume moves bytes that arrived has returned to the scratch buffer.
func (r *Reader) consume(chunk []byte) {
	r.scratch = append(r.scratch, chunk...)
	_, _ = r.in.Discard(len(chunk)) // they are buffered, so it cannot fail
}

// readHead fills the scratch buffer with everything up to and including the blank line.
func (r *Reader) readHead() error {
	r.scratch = r.scratch[:0]
	for lines, lineStart := 0, 0; ; {
		chunk, err := r.arrived()
		if err != nil {
			return err
		}
		end := bytes.IndexByte(chunk, '\n')
		if end >= 0 {
			chunk = chunk[:end+1]
		}
		if bytes.IndexByte(chunk, 0) >= 0 {
			return Errorf("the frame ends before its headers do; put a blank line after them")
		}
		switch size := len(r.scratch) + len(chunk); {
		case lines == 0 && size > maxCommandSize:
			return Errorf("the first line is not a command; check that the client speaks STOMP")
		case size > MaxHeadSize:
			return Errorf("the headers are over %d bytes; put large values in the body", MaxHeadSize)
		case size > r.MaxFrameSize:
			return r.tooLarge()
		}
		r.consume(chunk)
		if end < 0 {
			continue
		}
		if line := string(r.scratch[lineStart:]); line == "\n" || line == "\r\n" {
			return nil
		}
		if lines++; lines > r.MaxHeaders+1 {
			return Errorf("the frame has more than %d headers; send fewer or raise maxHeaders", r.MaxHeaders)
		}
		lineStart = len(r.scratch)
	}
}

func (r *Reader) tooLarge() error {
	return Errorf("the frame is over %d bytes; send less or raise maxFrameSize", r.MaxFrameSize)
}

func (r *Reader) parseHead(head string, f *Frame) (err error) {
	command, head, _ := strings.Cut(head, "\n")
	f.Command = strings.TrimSpace(command)
	// STOMP is the CONNECT of 1.1 and later, and clients escape it.
	escaped := f.Command == "STOMP" || r.Version > V10 && f.Command != "CONNECT" && f.Command != "CONNECTED"
	for line := range strings.Lines(head) {
		line = strings.TrimSuffix(line[:len(line)-1], "\r")
		name, value, found := strings.Cut(line, ":")
		switch {
		case line == "":
		case !found || name == "":
			// The line is not quoted, since it may be a mistyped passcode.
			err = Errorf("header %d is not of the form name:value", len(f.Headers)+1)
		case escaped:
			f.Headers = append(f.Headers, Header{unescape(name), unescape(value)})
		default:
			f.Headers = append(f.Headers, Header{strings.TrimSpace(name), strings.TrimSpace(value)})
		}
	}
	return err
}

func (r *Reader) readBody(f *Frame, limit int) error {
	length := -1
	if text, stated := f.Lookup("content-length"); stated {
		n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
		if err != nil {
			return Errorf("content-length %.40q is not a number of bytes", text)
		}
		if n > uint64(limit) {
			return r.tooLarge()
		}
		length = int(n)
	}
	for r.scratch = r.scratch[:0]; ; {
		chunk, err := r.arrived()
		if err != nil {
			return err
		}
		end := length - len(r.scratch)
		if length < 0 {
			end = bytes.IndexByte(chunk, 0)
		}
		if end < 0 || end >= len(chunk) {
			if len(r.scratch)+len(chunk) > limit {
				return r.tooLarge()
			}
			r.consume(chunk)
			continue
		}
		if chunk[end] != 0 {
			return Errorf("no NUL follows the %d bytes that content-length states; count bytes, not characters", length)
		}
		if len(r.scratch)+end > limit {
			return r.tooLarge()
		}
		if len(r.scratch) == 0 {
			f.Body = chunk[:end:end]
			_, err = r.in.Discard(end + 1)
			return err
		}
		r.consume(chunk[:end+1])
		f.Body = r.scratch[:len(r.scratch)-1]
		return nil
	}
}
