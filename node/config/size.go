package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Size is a number of bytes.
type Size int64

// Units of Size. As in ActiveMQ, "kb" in a file means 1,024 bytes.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	tiB
)

var sizeUnits = map[string]Size{
	"": 1, "b": 1, "bytes": 1,
	"k": KiB, "kb": KiB, "kib": KiB, "ki": KiB,
	"m": MiB, "mb": MiB, "mib": MiB, "mi": MiB,
	"g": GiB, "gb": GiB, "gib": GiB, "gi": GiB,
	"t": tiB, "tb": tiB, "tib": tiB, "ti": tiB,
}

// String gives the size exactly, in the largest unit that divides it.
func (s Size) String() string {
	for _, unit := range []string{"gb", "mb", "kb"} {
		if s != 0 && s%sizeUnits[unit] == 0 {
			return strconv.FormatInt(int64(s/sizeUnits[unit]), 10) + unit
		}
	}
	return strconv.FormatInt(int64(s), 10)
}

func parseSize(text string) (Size, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	number := strings.TrimRight(lower, "abcdefghijklmnopqrstuvwxyz")
	unit, known := sizeUnits[lower[len(number):]]
	number = strings.TrimSpace(number)
	if n, err := strconv.ParseInt(number, 10, 64); known && err == nil && n >= 0 && n <= math.MaxInt64/int64(unit) {
		return Size(n) * unit, nil
	}
	if f, err := strconv.ParseFloat(number, 64); known && unit > 1 && err == nil && f >= 0 && f*float64(unit) < math.MaxInt64 {
		return Size(f * float64(unit)), nil
	}
	return 0, fmt.Errorf("%q is not a size; write bytes, or a number with kb, mb or gb, such as 64mb", text)
}
