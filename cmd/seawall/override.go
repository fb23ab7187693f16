package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/setting"
)

func newOverrideCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "override",
		Aliases: []string{"overrides"},
		Short:   "Force a circuit or change a setting, in one process or a whole fleet",
		Long: `An override lies on top of a command's other settings, until it expires or is lifted. Each setting
has its own expiry and note, and changing one leaves the rest alone.

These commands go to the admin address of a proxy, a fleet or the demo, which must have been started with
--admin-token-file. With --nats they go to NATS instead, and so to every instance that has joined, or will.`,
		Example: `  export SEAWALL_ADMIN_TOKEN_FILE=token
  seawall override force payments --for 10m --note "their deploy is rolling back"
  seawall override set search timeout=2s attempts=1 --admin 10.0.0.7:7979
  seawall override list --nats nats://localhost:4222
  seawall override lift search timeout
  seawall override lift payments`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newOverrideForceCommand(), newOverrideSetCommand(), newOverrideLiftCommand(), newOverrideListCommand())
	return cmd
}

func newOverrideForceCommand() *cobra.Command {
	var to destinationFlags
	var change changeFlags
	var mode string
	cmd := &cobra.Command{
		Use:   "force COMMAND",
		Short: "Force a command's circuit open, or into another mode",
		Args:  oneCommand,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := new(seawall.Mode).UnmarshalText([]byte(mode)); err != nil {
				return fmt.Errorf("--mode: %w", err)
			}
			return change.run(cmd, &to, args[0], map[string]string{"mode": mode})
		},
	}
	cmd.Flags().StringVar(&mode, "mode", seawall.ForcedOpen.String(), "`MODE` to set: forced_open, forced_closed, disabled or auto")
	change.add(cmd)
	to.add(cmd)
	return cmd
}

func newOverrideSetCommand() *cobra.Command {
	var to destinationFlags
	var change changeFlags
	cmd := &cobra.Command{
		Use:   "set COMMAND KEY=VALUE...",
		Short: "Change a command's settings, with the keys and values of a config file",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 {
				return fmt.Errorf("name a command and its settings, such as '%s payments timeout=2s'", cmd.CommandPath())
			}
			settings := map[string]string{}
			for _, pair := range args[1:] {
				key, value, ok := strings.Cut(pair, "=")
				if !ok {
					return fmt.Errorf("%.60q: want KEY=VALUE, such as timeout=2s", pair)
				}
				settings[key] = value
			}
			return change.run(cmd, &to, args[0], settings)
		},
	}
	change.add(cmd)
	to.add(cmd)
	return cmd
}

func newOverrideLiftCommand() *cobra.Command {
	var to destinationFlags
	cmd := &cobra.Command{
		Use:   "lift COMMAND [KEY...]",
		Short: "End the overrides of some of a command's settings, or of all",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return oneCommand(cmd, args)
			}
			return to.use(cmd, func(ctx context.Context, d destination) error {
				name, keys := args[0], args[1:]
				lifted, err := d.lift(ctx, name, keys)
				if err != nil {
					return err
				}
				result := strings.TrimSpace("no longer has the override " + formatSettings(lifted.Settings))
				switch {
				case lifted.Command != "":
				case len(keys) > 0:
					result = "had no override of " + strings.Join(keys, " or ") + ", so nothing has changed"
				default:
					result = "had no override, so nothing has changed"
				}
				_, err = fmt.Fprintln(cmd.OutOrStdout(), printable(name+" "+result))
				return err
			})
		},
	}
	to.add(cmd)
	return cmd
}

func newOverrideListCommand() *cobra.Command {
	var to destinationFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the overrides in force",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return to.use(cmd, func(ctx context.Context, d destination) error {
				overrides, err := d.list(ctx)
				switch {
				case err != nil:
				case asJSON:
					err = json.NewEncoder(cmd.OutOrStdout()).Encode(overrides)
				case len(overrides) == 0:
					_, err = fmt.Fprintln(cmd.OutOrStdout(), "There are no overrides.")
				default:
					err = writeTable(cmd.OutOrStdout(), overrideRows(overrides, time.Now().UnixMilli()))
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the records of /overrides")
	to.add(cmd)
	return cmd
}

func overrideRows(overrides []feed.Override, now int64) [][]string {
	rows := [][]string{{"COMMAND", "SETTINGS", "SCOPE", "AGE", "ENDS", "NOTE"}}
	for _, o := range overrides {
		scope, ends := "process", "when lifted"
		if o.Fleet {
			scope = "fleet"
		}
		if o.Expires != 0 {
			ends = "in " + formatSpan(o.Expires-now)
		}
		if o.Unmatched {
			o.Command += " (no such command)"
		}
		rows = append(rows, []string{o.Command, formatSettings(o.Settings), scope, formatSpan(now - o.Set), ends, o.Note})
	}
	return rows
}

func oneCommand(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one command, such as '%s payments'", cmd.CommandPath())
	}
	return nil
}

// changeFlags are those of the commands that set an override.
type changeFlags struct {
	lifetime, note  string
	replace, anyway bool
}

func (f *changeFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.lifetime, "for", "", "`DURATION` that these settings last, such as 10m or 1d (default: until they are lifted)")
	cmd.Flags().StringVar(&f.note, "note", "", "`TEXT` that says why, for the log and the dashboard")
	cmd.Flags().BoolVar(&f.replace, "replace", false, "lift the command's other overrides")
	cmd.Flags().BoolVar(&f.anyway, "anyway", false, "do not question a name that matches no command")
}

func (f *changeFlags) run(cmd *cobra.Command, to *destinationFlags, name string, settings map[string]string) (err error) {
	c := change{command: name, note: f.note, replace: f.replace, anyway: f.anyway}
	c.settings, _ = json.Marshal(settings) // any strings will do
	if cmd.Flags().Changed("for") {
		if c.lifetime, err = setting.ParseLifetime(f.lifetime); err != nil {
			return fmt.Errorf("--for: %w", err)
		}
	}
	return to.use(cmd, func(ctx context.Context, d destination) error {
		o, err := d.set(ctx, c)
		if err != nil {
			return err
		}
		result := name + " now has the override " + describeOverride(o, o.Set)
		if !o.Fleet {
			result += "; a restart also ends it"
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), printable(result)); err != nil || c.anyway {
			return err
		}
		if doubt := d.doubt(ctx, name); doubt != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "seawall: warning:", doubt)
		}
		return nil
	})
}
