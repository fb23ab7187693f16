package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet/natsfleet"
)

func newForceCommand() *cobra.Command {
	var change changeFlags
	var mode seawall.Mode
	cmd := newModeCommand("force", "Force a command's circuit open on every instance", func(cmd *cobra.Command, to *destinationFlags, name string) error {
		return change.apply(cmd, to, name, map[string]string{"mode": mode.String()}, func(o feed.Override) string {
			text := name + " is now " + mode.String() + " fleet-wide"
			if o.Expires != 0 {
				text += ", for " + formatSpan(o.Expires-o.Set)
			}
			return text
		})
	})
	addModeFlag(cmd, &mode)
	change.add(cmd)
	return cmd
}

func newLiftCommand() *cobra.Command {
	return newModeCommand("lift", "Undo 'seawall fleet force'", func(cmd *cobra.Command, to *destinationFlags, name string) error {
		return to.use(cmd, func(ctx context.Context, d destination) error {
			result := "was not forced, so nothing has changed" // or a mistyped name would seem to have been lifted
			if err := d.update(ctx, name, func(o *feed.Override) error {
				if o.Settings["mode"] != "" {
					result = "is no longer forced"
				}
				delete(o.Settings, "mode")
				return nil
			}); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), name, result)
			return err
		})
	})
}

// newModeCommand makes a command that changes only the mode, and only through NATS.
func newModeCommand(verb, short string, run func(cmd *cobra.Command, to *destinationFlags, name string) error) *cobra.Command {
	var to destinationFlags
	cmd := &cobra.Command{
		Use:   verb + " COMMAND --nats URL",
		Short: short,
		Long: short + ".\n\nThe change goes in the NATS key-value bucket \"" + natsfleet.Bucket + "\", so it needs JetStream. It reaches\n" +
			"every instance that was started with --nats, now or later. The command's other settings there stay.\n" +
			"'seawall override' lists and changes those too.",
		Args: oneCommand,
		RunE: func(cmd *cobra.Command, args []string) error {
			if to.nats.url == "" {
				return errors.New("--nats URL is needed, since the change travels through NATS")
			}
			return run(cmd, &to, args[0])
		},
	}
	to.nats.add(cmd, "make the change through")
	return cmd
}
