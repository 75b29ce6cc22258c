// Package output prints the command line's answers: tables for people and JSON
// for scripts. It is not offered to users.
//
// Names and bodies come from clients, so nothing that it prints as text can
// hold a control character.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/proto/adminapi"
)

// Printer writes to a command's standard output.
type Printer struct {
	cmd  *cobra.Command
	json bool
}

// AddFlags adds --json to cmd and to its subcommands.
func AddFlags(cmd *cobra.Command) *Printer {
	p := &Printer{cmd: cmd}
	cmd.PersistentFlags().BoolVar(&p.json, "json", false, "print JSON")
	return p
}

// Print writes value as JSON under --json, and otherwise what text writes.
func (p *Printer) Print(value any, text func(t *Text)) error {
	if p.json {
		encoder := json.NewEncoder(p.cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	t := &Text{w: tabwriter.NewWriter(p.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)}
	text(t)
	return t.w.Flush()
}

// Done prints the answer to a change.
func (p *Printer) Done(done adminapi.Done) error {
	return p.Print(done, func(t *Text) { t.Line("%s", done.Message) })
}

// Text is lines and tables. Consecutive rows share their column widths.
type Text struct{ w *tabwriter.Writer }

// Row writes one row of a table. An empty cell is shown as "-".
func (t *Text) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = Clean(fmt.Sprint(cell)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	io.WriteString(t.w, strings.Join(texts, "\t")+"\n") //nolint:errcheck // Flush reports it
}

// Line writes one line.
func (t *Text) Line(format string, args ...any) {
	fmt.Fprintln(t.w, Clean(fmt.Sprintf(format, args...)))
}

// Clean escapes whatever a terminal would act on instead of showing.
func Clean(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Shorten cuts s to at most width characters.
func Shorten(s string, width int) string {
	if runes := []rune(s); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return s
}

// Bytes writes a size, such as "1.5 MiB".
func Bytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, unit := float64(n)/1024, 0
	for ; size >= 1024; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}

// Age writes how long ago t was, in its largest unit; the zero time is empty.
func Age(t time.Time) string {
	switch d := max(time.Since(t), 0); {
	case t.IsZero():
		return ""
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

// Count writes a number with its noun: "1 message", "2 messages".
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Rate writes a number a second, with a decimal only while it is small.
func Rate(perSecond float64) string {
	if perSecond == 0 || perSecond >= 10 {
		return fmt.Sprintf("%.0f", perSecond)
	}
	return fmt.Sprintf("%.1f", perSecond)
}

// YesNo writes a condition.
func YesNo(condition bool) string {
	if condition {
		return "yes"
	}
	return "no"
}
