package membership

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
)

// Every connection to the Raft port opens with one request and one reply, each
// the magic, a length and JSON. If the request is for opAppend or opVote and
// is accepted, Raft's own protocol follows. Any other connection ends there.
const (
	frameMagic = "SKR1"
	maxFrame   = 256 << 10
)

type operation string

const (
	opAppend   operation = "append"
	opVote     operation = "vote"
	opDescribe operation = "describe"
	opPropose  operation = "propose"
	opApply    operation = "apply"
	opStatus   operation = "status"
	opTransfer operation = "transfer"
	opAdd      operation = "add"
	opRemove   operation = "remove"
)

type request struct {
	Op operation `json:"op"`
	// To is the server that the caller expects. Only opDescribe leaves it out.
	To   raft.ServerID `json:"to,omitempty"`
	From caller        `json:"from"`
	// Node is the subject of opTransfer, opAdd and opRemove.
	Node     string    `json:"node,omitempty"`
	Proposal *proposal `json:"proposal,omitempty"`
}

// caller is what a node says of itself on every connection.
type caller struct {
	contact
	Broker   string        `json:"broker"`
	Group    string        `json:"group,omitempty"`
	Server   raft.ServerID `json:"server"`
	Replicas int           `json:"replicas"`
	Admitted bool          `json:"admitted,omitempty"`
}

type reply struct {
	Error       string       `json:"error,omitempty"`
	Code        string       `json:"code,omitempty"`
	Description *description `json:"description,omitempty"`
	Status      *Status      `json:"status,omitempty"`
}

// description answers opDescribe.
type description struct {
	caller
	// Process tells two processes that have one server ID apart.
	Process    string                    `json:"process"`
	Proposal   *proposal                 `json:"proposal,omitempty"`
	Supersedes []string                  `json:"supersedes,omitempty"`
	Leader     raft.ServerID             `json:"leader,omitempty"`
	Members    map[raft.ServerID]contact `json:"members,omitempty"`
	Floor      uint64                    `json:"floor,omitempty"`
}

var errorCodes = map[string]error{"no-master": ErrNoMaster, "unknown-node": ErrUnknownNode, "refused": ErrRefused}

func replyOf(err error) reply {
	if err == nil {
		return reply{}
	}
	r := reply{Error: err.Error()}
	for code, sentinel := range errorCodes {
		if errors.Is(err, sentinel) {
			r.Code = code
		}
	}
	return r
}

func (r reply) err() error {
	if r.Error == "" {
		return nil
	}
	return remoteError{r.Error, errorCodes[r.Code]}
}

type remoteError struct {
	text     string
	sentinel error
}

func (e remoteError) Error() string { return e.text }
func (e remoteError) Unwrap() error { return e.sentinel }

func writeFrame(w io.Writer, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	frame := binary.BigEndian.AppendUint32([]byte(frameMagic), uint32(len(body)))
	_, err = w.Write(append(frame, body...))
	return err
}

// readFrame reads no byte beyond the frame.
func readFrame(r io.Reader, v any) error {
	var header [len(frameMagic) + 4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	if string(header[:len(frameMagic)]) != frameMagic {
		return errors.New("the peer does not speak Skein's Raft protocol, or only one end uses TLS")
	}
	size := binary.BigEndian.Uint32(header[len(frameMagic):])
	if size > maxFrame {
		return fmt.Errorf("a handshake of %d bytes is over the limit of %d", size, maxFrame)
	}
	body, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, v)
}
