package output

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/proto/adminapi"
)

// Progress reports long work on standard error: on one line of a terminal, and
// otherwise as a line every few seconds. Work that ends quickly shows nothing.
type Progress struct {
	w        io.Writer
	terminal bool
	last     time.Time
	shown    bool
}

// NewProgress starts the clock. Call Close before printing the result.
func NewProgress(cmd *cobra.Command) *Progress {
	return &Progress{w: cmd.ErrOrStderr(), terminal: isTerminal(cmd.ErrOrStderr()), last: time.Now()}
}

// Update replaces the report. It is cheap enough to call at every step.
func (p *Progress) Update(format string, args ...any) {
	interval, layout := 3*time.Second, "%s\n"
	if p.terminal {
		interval, layout = 200*time.Millisecond, "\r%s\x1b[K"
	}
	if time.Since(p.last) >= interval {
		p.last, p.shown = time.Now(), true
		fmt.Fprintf(p.w, layout, Clean(fmt.Sprintf(format, args...)))
	}
}

// Close clears the terminal's line.
func (p *Progress) Close() {
	if p.terminal && p.shown {
		fmt.Fprint(p.w, "\r\x1b[K")
	}
}

// AddYesFlag adds the flag that Confirm refers to.
func AddYesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false, "do not ask first")
}

// Confirm asks before something that cannot be undone, unless yes (the value of
// the command's --yes) is set. Without a terminal it refuses instead of asking.
func Confirm(cmd *cobra.Command, yes bool, question string) error {
	if yes {
		return nil
	}
	unanswered := adminapi.Errorf(adminapi.CodeInvalid, "%s There is no terminal to answer on; add --yes to go ahead", Clean(question))
	if !isTerminal(cmd.InOrStdin()) {
		return unanswered
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", Clean(question))
	answers := make(chan string, 1)
	go func() { // a read of the terminal cannot be cancelled; it ends with the process
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return cmd.Context().Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err != nil || !os.SameFile(info, null)
}
