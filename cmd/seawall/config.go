package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall/cmd/seawall/internal/proxy"
	"github.com/seawall-go/seawall/config"
)

func newConfigCommand() *cobra.Command {
	var options config.Options
	cmd := &cobra.Command{
		Use:   "config FILE [COMMAND...]",
		Short: "Check a config file, and print each resolved value with where it came from",
		Long: `Check a config file, and print each resolved value with where it came from.

FILE is Seawall's YAML, a Hystrix .properties file or a Spring application.yml,
which is read with its profile files beside it.

With names of commands, only those are resolved, whether or not the file mentions
them. Settings that a program makes in code are not shown.

Warnings go to standard error. The exit status is 1 if the file has an error.`,
		Example: `  seawall config seawall.yml
  seawall config application.yml --profile prod 'OrderClient#get(String)'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.FlagErrorFunc()(cmd, errors.New("name the file to check"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := config.Load(args[0], &options)
			if err != nil {
				return err
			}
			for _, warning := range warnings(args[0], file, args[1:]) {
				cmd.PrintErrln("warning:", warning)
			}
			return printSections(cmd.OutOrStdout(), file.Explain(args[1:]...))
		},
	}
	cmd.Flags().StringSliceVar(&options.Profiles, "profile", nil, "choose this Spring `profile` (repeat it, or use commas, for several)")
	return cmd
}

// warnings adds to the file's own those about names that nearly match one of the commands, and
// about routes that the proxy could not use.
func warnings(path string, file *config.File, commands []string) []config.Problem {
	all := file.Warnings
	for _, warning := range file.Misspelled(commands...) {
		if !slices.Contains(all, warning) {
			all = append(all, warning)
		}
	}
	for _, route := range file.Routes {
		if err := proxy.Check(route, slog.Default()); err != nil { // its files may be only where the proxy runs
			all = append(all, config.Problem{File: path, Message: "the proxy would refuse this file here: " + err.Error()})
		}
	}
	return all
}

func printSections(w io.Writer, sections []config.Section) error {
	buffer := bufio.NewWriter(w)
	table := tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)
	for i, section := range sections {
		if i > 0 {
			fmt.Fprintln(table)
		}
		fmt.Fprintln(table, section.Title)
		for _, s := range section.Settings {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", s.Key, s.Value, s.Origin)
		}
	}
	return errors.Join(table.Flush(), buffer.Flush())
}
