// Package openwire encodes and decodes OpenWire, the protocol of ActiveMQ's
// clients, in versions 9 to 12, and maps it to the types of package message.
//
// Invariants: each structure lists its fields once, in a method that both reads
// and writes them, so the two directions cannot drift apart. Malformed input is
// an error, never a panic, and no length from the wire allocates before its
// bytes have arrived. Encoding cannot fail, so a peer's cache is never left
// half updated.
//
// The package is not offered to users.
package openwire

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/skeinmq/skein/proto/message"
)

// The protocol versions that the codec speaks.
const (
	MinVersion = 9
	MaxVersion = 12
)

// ProviderName is how Skein names itself in the opening exchange.
const ProviderName = "Skein"

// Causes of decoding errors.
var (
	ErrMalformed     = errors.New("malformed OpenWire frame")
	ErrFrameTooLarge = errors.New("OpenWire frame too large")
	ErrVersion       = errors.New("unsupported OpenWire version")
)

const (
	magic = "ActiveMQ"
	// maxCacheSize is also what a negotiated size of zero stands for.
	maxCacheSize = math.MaxInt16 / 2
	// maxOpeningFrame bounds what is read from a peer before formats are agreed.
	maxOpeningFrame = 64 << 10
)

// Format is how frames are encoded. The zero Format is the one in which both
// sides send their WireFormatInfo.
type Format struct {
	Version      int32
	Tight        bool
	CacheSize    int // 0 turns the cache off
	StackTraces  bool
	MaxFrameSize int // the largest frame to accept; 0 allows only an opening frame
}

// WireFormatInfo is each side's first frame: the options that it would like.
type WireFormatInfo struct {
	Version         int32
	Tight           bool
	Cache           bool
	CacheSize       int32
	StackTraces     bool
	MaxFrameSize    int64
	MaxInactivity   time.Duration // 0 turns keep-alives off
	InitialDelay    time.Duration // before inactivity is first checked
	ProviderName    string
	ProviderVersion string
}

// Offer returns Skein's defaults, for a side that accepts frames up to maxFrameSize.
func Offer(maxFrameSize int) *WireFormatInfo {
	return &WireFormatInfo{
		Version: MaxVersion, Tight: true, Cache: true, CacheSize: 1024, MaxFrameSize: int64(maxFrameSize),
		MaxInactivity: 30 * time.Second, InitialDelay: 10 * time.Second, ProviderName: ProviderName,
	}
}

// Negotiate returns the format that both sides use after exchanging ours and
// theirs, and how long either may stay silent (0 is for ever).
func Negotiate(ours, theirs *WireFormatInfo) (Format, time.Duration, error) {
	f := Format{
		Version:      min(ours.Version, theirs.Version),
		Tight:        ours.Tight && theirs.Tight,
		StackTraces:  ours.StackTraces && theirs.StackTraces,
		MaxFrameSize: int(min(ours.MaxFrameSize, math.MaxInt32)),
	}
	if f.Version < MinVersion {
		return Format{}, 0, fmt.Errorf("%w %d: Skein speaks %d to %d; use a client from ActiveMQ 5.6 or later",
			ErrVersion, f.Version, MinVersion, MaxVersion)
	}
	if ours.Cache && theirs.Cache {
		if f.CacheSize = int(min(ours.CacheSize, theirs.CacheSize)); f.CacheSize <= 0 {
			f.CacheSize = maxCacheSize
		}
	}
	return f, max(0, min(ours.MaxInactivity, theirs.MaxInactivity)), nil
}

func (*WireFormatInfo) wireType() byte { return typeWireFormatInfo }

func (w *WireFormatInfo) fields(c *coder) {
	var options []byte
	if c.reading {
		if string(c.take(len(magic))) != magic {
			c.fail("it does not begin with OpenWire's magic bytes")
		}
	} else {
		c.buf = append(c.buf, magic...)
		options = w.options()
	}
	c.int32(&w.Version)
	c.bytes(&options)
	if c.reading {
		if err := message.Properties(options).Validate(); err != nil {
			c.fail("its options cannot be read")
		}
		w.setOptions(options)
	}
}

func (w *WireFormatInfo) options() message.Properties {
	// Each value is of a type that properties hold, so this cannot fail.
	options, _ := message.NewProperties(map[string]any{
		"TightEncodingEnabled":             w.Tight,
		"CacheEnabled":                     w.Cache,
		"CacheSize":                        w.CacheSize,
		"StackTraceEnabled":                w.StackTraces,
		"SizePrefixDisabled":               false,
		"TcpNoDelayEnabled":                true,
		"MaxFrameSize":                     w.MaxFrameSize,
		"MaxInactivityDuration":            w.MaxInactivity.Milliseconds(),
		"MaxInactivityDurationInitalDelay": w.InitialDelay.Milliseconds(), //nolint:misspell // as on the wire
		"ProviderName":                     w.ProviderName,
		"ProviderVersion":                  w.ProviderVersion,
	})
	return options
}

func (w *WireFormatInfo) setOptions(options message.Properties) {
	for name, value := range options.All() {
		number, _ := value.Int()
		text, _ := value.Text()
		switch name {
		case "TightEncodingEnabled":
			w.Tight = value.Bool()
		case "CacheEnabled":
			w.Cache = value.Bool()
		case "CacheSize":
			w.CacheSize = int32(number)
		case "StackTraceEnabled":
			w.StackTraces = value.Bool()
		case "MaxFrameSize":
			w.MaxFrameSize = number
		case "MaxInactivityDuration":
			w.MaxInactivity = Milliseconds(number)
		case "MaxInactivityDurationInitalDelay": //nolint:misspell // as on the wire
			w.InitialDelay = Milliseconds(number)
		case "ProviderName":
			w.ProviderName = text
		case "ProviderVersion":
			w.ProviderVersion = text
		}
	}
}

// Milliseconds converts a time from the wire, where Long.MAX_VALUE is common,
// without overflow.
func Milliseconds(n int64) time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(max(-century, min(n, century))) * time.Millisecond
}
