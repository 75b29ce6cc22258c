package config

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// parseValue stores text in what into points to, or hands it to into if that is a function.
func parseValue(text string, into any) (err error) {
	trimmed := strings.TrimSpace(text)
	switch v := into.(type) {
	case func(string) error:
		return v(trimmed)
	case *string:
		*v = trimmed
	case *Secret:
		*v = Secret(text)
	case *[]string:
		*v = splitList(text)
	case *Size:
		*v, err = parseSize(text)
	case *time.Duration:
		*v, err = parseDuration(trimmed)
	case *bool:
		switch strings.ToLower(trimmed) {
		case "true", "yes", "on", "1":
			*v = true
		case "false", "no", "off", "0":
			*v = false
		default:
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case *int:
		if *v, err = strconv.Atoi(trimmed); err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
	case *float64:
		if *v, err = strconv.ParseFloat(trimmed, 64); err != nil || !(*v >= 0 && *v <= math.MaxInt32) {
			return fmt.Errorf("%q is not a number from 0 up", text)
		}
	default:
		return fmt.Errorf("%q is one value, where a group of settings belongs", text)
	}
	return err
}

// parseDuration reads milliseconds, as ActiveMQ does, or a Go duration. A
// negative number, ActiveMQ's way to turn a timer off, is zero.
func parseDuration(text string) (time.Duration, error) {
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Duration(min(max(ms, 0), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond, nil
	}
	if d, err := time.ParseDuration(strings.ReplaceAll(text, " ", "")); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("%q is not a time; write milliseconds, or a number with ms, s, m or h", text)
}

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// applyOptions parses a URI's query into options, and returns the names that
// options lacks. Case and the prefixes "nested.", "transport." and "socket." are ignored.
func applyOptions(query string, options map[string]any) (unused []string, err error) {
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name = strings.TrimPrefix(strings.TrimSpace(name), "amp;")
		if name == "" {
			continue
		}
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		if into := optionTarget(options, name); into == nil {
			unused = append(unused, name)
		} else if err := parseValue(value, into); err != nil {
			return nil, fmt.Errorf("URI option %s: %w", name, err)
		}
	}
	return unused, nil
}

func optionTarget(options map[string]any, name string) any {
	for known, target := range options {
		if strings.EqualFold(known, bareOption(name)) {
			return target
		}
	}
	return nil
}

func bareOption(name string) string {
	for _, prefix := range []string{"nested.", "transport.", "socket."} {
		name = strings.TrimPrefix(name, prefix)
	}
	return name
}
