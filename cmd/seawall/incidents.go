package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall/feed"
)

func newIncidentsCommand() *cobra.Command {
	var asJSON, verbose bool
	var cluster, command string
	cmd := &cobra.Command{
		Use:   "incidents [ADDR]",
		Short: "List the last day's incidents, newest first",
		Long: `Incidents lists each period of the last day in which a command lost calls or was in trouble: when it began,
how long it lasted, what it cost and why.

` + addressArgumentHelp,
		Example: "  seawall incidents\n  seawall incidents 10.0.0.7:7979 --command payments --verbose",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := newAdminClient(append(args, defaultAdmin)[0])
			if err != nil {
				return err
			}
			var incidents []feed.Incident
			if err := client.do(cmd.Context(), http.MethodGet, "/incidents", clusterQuery(client, cluster), "", &incidents); err != nil {
				return err
			}
			incidents = slices.DeleteFunc(incidents, func(in feed.Incident) bool { return command != "" && in.Command != command && in.ReplicaOf != command })
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(incidents)
			}
			return writeIncidents(cmd.OutOrStdout(), incidents, verbose, time.Now())
		},
	}
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "also list each one's causes, and what the circuit and operators did")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the records of /incidents, as one line of JSON")
	cmd.Flags().StringVar(&command, "command", "", "show only the command with this `NAME`, and its replicas")
	cmd.Flags().StringVar(&cluster, "cluster", "", "show only the fleet's cluster with this `NAME`")
	return cmd
}

// clusterQuery asks for the cluster that a flag names, or else the one in the address.
func clusterQuery(client *adminClient, cluster string) url.Values {
	if cluster = cmp.Or(cluster, client.base.Query().Get("cluster")); cluster == "" {
		return nil
	}
	return url.Values{"cluster": {cluster}}
}

func writeIncidents(out io.Writer, incidents []feed.Incident, verbose bool, now time.Time) error {
	if len(incidents) == 0 {
		_, err := fmt.Fprintln(out, "There have been no incidents.")
		return err
	}
	rows := [][]string{{"START", "LASTED", "COMMAND", "LOST", "OF", "TRIPS", "CAUSE"}}
	for _, in := range incidents {
		lasted := formatSpan(cmp.Or(in.End, now.UnixMilli()) - in.Start)
		if in.End == 0 {
			lasted += " so far"
		}
		rows = append(rows, []string{
			time.UnixMilli(in.Start).Format(time.DateTime), lasted, in.Command,
			strconv.FormatUint(in.Lost, 10), strconv.FormatUint(in.Offered, 10), strconv.Itoa(in.Trips), describeIncident(&in),
		})
		if verbose {
			for _, a := range storyOf(&in) {
				rows = append(rows, []string{strings.Repeat(" ", len(time.DateOnly)+1) + time.UnixMilli(a.Time).Format(time.TimeOnly), "", "", "", "", "", "  " + a.Text})
			}
		}
	}
	return writeTable(out, rows)
}

func describeIncident(in *feed.Incident) string {
	parts := []string{in.Cause}
	if in.Drill {
		parts[0] = "drill: " + in.Cause
	}
	if len(in.Operations) > 0 {
		parts = append(parts, "for "+strings.Join(in.Operations, ", "))
	}
	if len(in.Replicas) > 0 {
		parts = append(parts, "replicas "+strings.Join(in.Replicas, ", "))
	}
	if hosts := "on " + strings.Join(in.Hosts, ", "); in.HostCount > len(in.Hosts) {
		parts = append(parts, fmt.Sprintf("%s and %d more", hosts, in.HostCount-len(in.Hosts)))
	} else if in.HostCount > 0 {
		parts = append(parts, hosts)
	}
	return strings.Join(parts, "; ")
}

// storyOf puts the first error of each cause among the actions, in order of time.
func storyOf(in *feed.Incident) (story []feed.Action) {
	for _, c := range in.Causes {
		story = append(story, feed.Action{Time: c.First, Text: fmt.Sprintf("%s, %d in all", c.Text, c.Count)})
	}
	for _, a := range in.Actions {
		if a.Host != "" {
			a.Text += " on " + a.Host
		}
		story = append(story, a)
	}
	slices.SortStableFunc(story, func(a, b feed.Action) int { return cmp.Compare(a.Time, b.Time) })
	return story
}
