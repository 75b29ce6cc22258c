package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
)

func TestAnInterruptEndsTheWaitForInputAndSendsNoPartOfALine(t *testing.T) {
	input, typist := io.Pipe()
	defer typist.Close()
	go func() { _, _ = io.WriteString(typist, "whole\nhal") }()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()

	var bodies []string
	var last error
	for body, err := range (&sendFlags{lines: true}).bodies(ctx, nil, input) {
		if last = err; err == nil {
			bodies = append(bodies, body)
		}
		interrupt()
	}
	if !slices.Equal(bodies, []string{"whole"}) || !errors.Is(last, context.Canceled) {
		t.Errorf("read %q, and then %v", bodies, last)
	}
}
