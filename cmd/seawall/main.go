// Command seawall guards HTTP services, checks config files, and shows the health of one process or a
// whole fleet. Run it with --help.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "seawall:", strings.TrimPrefix(err.Error(), "seawall: "))
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:               "seawall",
		Short:             "Seawall protects services from failing dependencies, and shows their health live.",
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{HiddenDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	})
	addGlobalFlags(root)
	root.AddCommand(newDemoCommand())
	root.AddCommand(newConfigCommand())
	root.AddCommand(newProxyCommand())
	root.AddCommand(newFleetCommand())
	root.AddCommand(newStatusCommand())
	root.AddCommand(newIncidentsCommand())
	root.AddCommand(newOverrideCommand())
	return root
}

// version is what the go command stamped on the binary: a tag, a pseudo-version, or "(devel)".
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
