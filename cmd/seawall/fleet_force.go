package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/fleet/natsfleet"
)

const forcePatience = 10 * time.Second

func newForceCommand() *cobra.Command {
	cmd := newModeCommand("force COMMAND", "Force a command's circuit open on every instance", func(cmd *cobra.Command) (mode seawall.Mode, _ error) {
		if err := mode.UnmarshalText([]byte(cmd.Flag("mode").Value.String())); err != nil {
			return mode, fmt.Errorf("--mode: %w", err)
		}
		return mode, nil
	})
	cmd.Flags().String("mode", seawall.ForcedOpen.String(), "`MODE` to set: forced_open, forced_closed, disabled or auto")
	return cmd
}

func newLiftCommand() *cobra.Command {
	return newModeCommand("lift COMMAND", "Undo 'seawall fleet force'", func(*cobra.Command) (seawall.Mode, error) { return 0, nil })
}

func newModeCommand(use, short string, modeOf func(*cobra.Command) (seawall.Mode, error)) *cobra.Command {
	var server natsServer
	cmd := &cobra.Command{
		Use:   use + " --nats URL",
		Short: short,
		Long: short + ".\n\nThe change goes in the NATS key-value bucket \"" + natsfleet.Bucket + "\", so it needs JetStream. It reaches\n" +
			"every instance that was started with --nats, now or later.",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one command, such as '%s payments --nats nats://localhost:4222'", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			mode, err := modeOf(cmd)
			if err != nil {
				return err
			}
			wasForced, err := force(cmd.Context(), &server, args[0], mode)
			if err != nil {
				return err
			}
			result := "is now " + mode.String() + " fleet-wide"
			if mode == 0 && wasForced {
				result = "is no longer forced"
			} else if mode == 0 { // or a mistyped name would seem to have been lifted
				result = "was not forced, so nothing has changed"
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), args[0], result)
			return err
		},
	}
	server.add(cmd, "make the change through")
	return cmd
}

func force(ctx context.Context, server *natsServer, command string, mode seawall.Mode) (wasForced bool, _ error) {
	if server.url == "" {
		return false, errors.New("--nats URL is needed, since the change travels through NATS")
	}
	conn, err := server.connect(slog.New(slog.DiscardHandler), nats.RetryOnFailedConnect(false))
	if err != nil {
		return false, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, forcePatience)
	defer cancel()
	return natsfleet.Force(ctx, conn, command, mode)
}
