package main

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// variableAnnotation marks a flag that was set from the environment.
const variableAnnotation = "variable"

// addGlobalFlags gives every command under root the flags for its log, and lets variables set all its flags.
func addGlobalFlags(root *cobra.Command) {
	root.PersistentFlags().String("log-format", "text", "`format` of the log: text or json")
	root.SetUsageTemplate(root.UsageTemplate() + "\nA variable such as SEAWALL_LOG_FORMAT sets the flag of that name, unless the flag is given.\n")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := setFromEnvironment(cmd.Flags()); err != nil {
			return err
		}
		if format := logFormat(cmd); format != "text" && format != "json" {
			return fmt.Errorf("--log-format %q: want text or json", format)
		}
		return nil
	}
}

// setFromEnvironment takes each flag that was not given from its variable, unless that is empty. A flag that can
// be repeated takes a list, with commas or spaces between its items.
func setFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "SEAWALL_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		values := []string{strings.TrimSpace(os.Getenv(name))}
		if flag.Changed || values[0] == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		_ = flags.SetAnnotation(flag.Name, variableAnnotation, []string{name}) // the flag exists
		if _, list := flag.Value.(pflag.SliceValue); list {
			values = strings.FieldsFunc(values[0], func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
		}
		for _, value := range values {
			if problem := flags.Set(flag.Name, value); problem != nil {
				err = fmt.Errorf("%s: %w", name, problem)
			}
		}
	})
	return err
}

// fromEnvironment reports whether a flag has its value from its variable.
func fromEnvironment(cmd *cobra.Command, flag string) bool {
	return cmd.Flag(flag).Annotations[variableAnnotation] != nil
}

func logFormat(cmd *cobra.Command) string {
	format, _ := cmd.Flags().GetString("log-format") // empty for a command that has no root
	return strings.ToLower(format)
}

// newLogger logs to the command's standard error.
func newLogger(cmd *cobra.Command) *slog.Logger {
	if logFormat(cmd) == "json" {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
