package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/seawall-go/seawall/feed"
)

const watchInterval = time.Second

const addressArgumentHelp = `ADDR is the admin address of a proxy, a fleet or the demo, as PORT or HOST:PORT, or the URL on which a
program has mounted the dashboard. The default is ` + defaultAdmin + "."

type statusFlags struct {
	watch, json bool
	cluster     string
}

func newStatusCommand() *cobra.Command {
	var flags statusFlags
	cmd := &cobra.Command{
		Use:   "status [ADDR]",
		Short: "Show each command's condition, worst first",
		Long: `Status prints what the dashboard shows: each command's condition, the share of calls that its callers
lose, why, and any override. Replicas are under their service. Advice on timeouts follows the table.

` + addressArgumentHelp,
		Example: "  seawall status\n  seawall status 10.0.0.7:7979 --watch\n  seawall status http://orders:8080/debug/seawall/ --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := newAdminClient(append(args, defaultAdmin)[0])
			if err != nil {
				return err
			}
			if flags.watch {
				return flags.keepShowing(cmd, client)
			}
			return flags.show(cmd.Context(), client, cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVarP(&flags.watch, "watch", "w", false, "update every second, until interrupted")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print the records of /snapshots, worst first, as one line of JSON")
	cmd.Flags().StringVar(&flags.cluster, "cluster", "", "show only the fleet's cluster with this `NAME`")
	return cmd
}

// A snapshot is a record of /snapshots.
type snapshot struct {
	feed.Command
	Time int64 `json:"time"`
	raw  json.RawMessage
}

func (f *statusFlags) show(ctx context.Context, client *adminClient, out io.Writer) error {
	query := clusterQuery(client, f.cluster)
	var records []json.RawMessage
	if err := client.do(ctx, http.MethodGet, "/snapshots", query, "", &records); err != nil {
		return err
	}
	snapshots := make([]*snapshot, len(records))
	for i, record := range records {
		s := &snapshot{raw: record}
		if err := json.Unmarshal(record, s); err != nil || s.Name == "" {
			return fmt.Errorf("%s did not answer as an admin address does", client.base.Host)
		}
		snapshots[i] = s
	}
	slices.SortFunc(snapshots, func(a, b *snapshot) int { return feed.Compare(&a.Command, &b.Command) })

	if f.json {
		for i, s := range snapshots {
			records[i] = s.raw
		}
		return json.NewEncoder(out).Encode(records)
	}
	var lost lostTargets
	if len(snapshots) == 0 || snapshots[0].Hosts != nil {
		// Only a fleet has this path, and with no commands there is no other way to know one.
		if err := client.do(ctx, http.MethodGet, "/lost", query, "", &lost); err != nil && !errors.As(err, new(*adminError)) {
			return err
		}
	}
	return writeStatus(out, snapshots, lost)
}

// keepShowing carries on through errors, since the process that it watches may be restarting.
func (f *statusFlags) keepShowing(cmd *cobra.Command, client *adminClient) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		var text bytes.Buffer
		problems := cmd.ErrOrStderr()
		if !f.json {
			fmt.Fprintf(&text, "%s at %s\n", client.base.Host, time.Now().Format(time.TimeOnly))
			problems = &text // in place of the table, so that old figures never look live
		}
		if err := f.show(ctx, client, &text); ctx.Err() != nil {
			return nil
		} else if err != nil {
			fmt.Fprintln(problems, "seawall:", err)
		}
		frame := text.String()
		if !f.json {
			frame = redraw(out, frame)
		}
		if _, err := io.WriteString(out, frame); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// redraw makes text replace what is on a terminal, and cuts it to fit, or the worst would scroll away.
func redraw(out io.Writer, text string) string {
	file, ok := out.(*os.File)
	if !ok {
		return text + "\n"
	}
	_, height, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return text + "\n"
	}
	if lines := slices.Collect(strings.Lines(text)); height > 2 && len(lines) >= height {
		text = strings.Join(lines[:height-2], "") + fmt.Sprintf("and %d more\n", len(lines)-height+2)
	}
	const clearScreen, noWrap, wrap = "\x1b[H\x1b[J", "\x1b[?7l", "\x1b[?7h"
	return clearScreen + noWrap + text + wrap
}
