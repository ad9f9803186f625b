package cli

import (
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/dynainfer-go/dynainfer/internal/bridge"
)

func (a *app) serve() *cobra.Command {
	return &cobra.Command{
		Use:     "serve",
		Short:   "Answer the Python package on standard input and output",
		Long:    "Answer the Python package on standard input and output. The protocol is private, and changes with the release.",
		Example: "  dynainfer serve",
		Hidden:  true,
		Args:    arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			// Ctrl-C reaches Python too, which ends only the process that it was waiting for.
			ignored := make(chan os.Signal, 1)
			signal.Notify(ignored, os.Interrupt)
			defer signal.Stop(ignored)
			return bridge.Serve(command.Context(), a.stdin, a.stdout, message)
		},
	}
}
