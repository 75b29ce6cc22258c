package remote

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/skeinmq/skein/cmd/skein/internal/output"
	"github.com/skeinmq/skein/proto/adminapi"
)

// completionTimeout is how long a shell may be kept waiting.
const completionTimeout = 5 * time.Second

// CompleteDestinations completes a command's first arguments with the broker's
// destinations: of one kind by name, or of any kind as URIs if kind is empty.
func (f *Flags) CompleteDestinations(kind string, arguments int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= arguments {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		query := url.Values{"kind": {kind}}
		_, name, hasScheme := strings.Cut(typed, "://")
		if hasScheme {
			query.Set("filter", name)
		} else if kind != "" {
			query.Set("filter", typed)
		}
		return complete(cmd, f, adminapi.PathDestinations, query, typed, func(d adminapi.Destination) string {
			if !hasScheme && (kind != "" || d.Kind == "queue") {
				return d.Name
			}
			return d.Destination
		})
	}
}

// CompleteBridges completes a command's first argument with a bridge's ID.
func (f *Flags) CompleteBridges(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return complete(cmd, f, adminapi.PathBridges, nil, typed, func(b adminapi.Bridge) string { return b.ID })
}

func complete[T any](cmd *cobra.Command, f *Flags, path string, query url.Values, typed string, word func(T) string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	c, err := f.Client()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	list, err := List[T](ctx, c, path, query, pageSize)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var words []string
	for _, item := range list {
		// Clients choose the names, and a shell must not be handed their code.
		if w := word(item); strings.HasPrefix(w, typed) && w == output.Clean(w) && !strings.ContainsAny(w, " \\\"'`$;&|<>(){}!") {
			words = append(words, w)
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
