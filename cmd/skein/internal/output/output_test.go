package output

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestTablesAlignAndHoldNoControlCharacters(t *testing.T) {
	var printed strings.Builder
	cmd := new(cobra.Command)
	cmd.SetOut(&printed)
	err := AddFlags(cmd).Print(nil, func(t *Text) {
		t.Row("NAME", "SIZE")
		t.Row("é\x1b[0m\t\n", Bytes(1536))
		t.Row("", Bytes(7))
	})
	want := `NAME          SIZE
é\x1b[0m\t\n  1.5 KiB
-             7 B
`
	if err != nil || printed.String() != want {
		t.Errorf("printed\n%swith error %v; want\n%s", &printed, err, want)
	}
}

func TestConfirmTakesNoAnswerFromAPipe(t *testing.T) {
	cmd := new(cobra.Command)
	cmd.SetIn(strings.NewReader("y\n"))
	if err := Confirm(cmd, false, "Delete?"); err == nil || !strings.Contains(err.Error(), "--yes") {
		t.Errorf("without --yes: %v", err)
	}
	if err := Confirm(cmd, true, "Delete?"); err != nil {
		t.Errorf("with --yes: %v", err)
	}
}
