package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// writeStatus takes the snapshots worst first. Lost targets come before them, since the figures leave those out.
func writeStatus(out io.Writer, snapshots []*snapshot, lost lostTargets) error {
	for _, t := range lost.First {
		line := "Target " + t.Name + " is " + t.State
		if t.Error != "" {
			line += ": " + t.Error
		}
		if len(t.Failing) > 0 {
			line += " (it was failing: " + strings.Join(t.Failing, ", ") + ")"
		}
		fmt.Fprintln(out, printable(line))
	}
	if more := lost.Count - len(lost.First); more > 0 {
		fmt.Fprintf(out, "%d more targets are not reporting.\n", more)
	}
	if len(snapshots) == 0 {
		_, err := fmt.Fprintln(out, "There are no commands.")
		return err
	}

	rows := [][]string{{"COMMAND", "CONDITION", "FOR", "CIRCUIT", "CALLS/S", "LOST", "P50", "P99", "WHY"}}
	for _, family := range byService(snapshots) {
		for i, s := range family {
			name := s.Name
			if i > 0 {
				name = "  " + name
			}
			rows = append(rows, []string{
				name, string(s.Condition.Level), s.troubleAge(), s.circuit(), formatNumber(s.Rate), s.lostShare(),
				formatLatency(s.Latency.P50), formatLatency(s.Latency.P99), s.why(),
			})
		}
	}
	if err := writeTable(out, rows); err != nil {
		return err
	}
	writeAdvice(out, snapshots)
	return nil
}

// writeAdvice lists the timeouts that are too near first, since those lose calls.
func writeAdvice(out io.Writer, snapshots []*snapshot) {
	const most = 10
	var lines []string
	for _, problem := range []string{"near", "far"} {
		for _, s := range snapshots {
			if s.TimeoutAdvice.Problem == problem {
				lines = append(lines, printable("Advice for "+s.Name+": "+s.TimeoutAdvice.Text))
			}
		}
	}
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("--json has advice for %d more.", len(lines)-most))
	}
	if len(lines) > 0 {
		fmt.Fprintln(out, "\n"+strings.Join(lines, "\n"))
	}
}

// byService puts each service's replicas after it, and ranks it as high as the worst of them.
func byService(snapshots []*snapshot) (families [][]*snapshot) {
	services := map[string]*snapshot{}
	for _, s := range snapshots {
		if s.ReplicaOf == "" {
			services[s.Name] = s
		}
	}
	index := map[*snapshot]int{}
	for _, s := range snapshots {
		head := cmp.Or(services[s.ReplicaOf], s)
		i, seen := index[head]
		if !seen {
			i, index[head], families = len(families), len(families), append(families, []*snapshot{head})
		}
		if s != head {
			families[i] = append(families[i], s)
		}
	}
	return families
}

func (s *snapshot) circuit() string {
	if s.NoCircuit {
		return "none"
	}
	return s.State.String()
}

func (s *snapshot) troubleAge() string {
	if s.Condition.Since == 0 {
		return "-"
	}
	return formatSpan(s.Time - s.Condition.Since)
}

func (s *snapshot) lostShare() string {
	if s.Offered == 0 {
		return "-"
	}
	return feed.PercentText(s.LostPercent)
}

func (s *snapshot) why() string {
	var parts []string
	if s.Condition.What != "" {
		parts = append(parts, strings.TrimPrefix(s.Condition.String(), "is "))
	}
	if host := s.Culprit(); host != "" {
		parts = append(parts, "worst on "+host)
	}
	if s.Drill && s.Condition.What == "" {
		parts = append(parts, "drill")
	}
	if s.FleetRate > 0 {
		parts = append(parts, "has "+formatNumber(s.RateShare)+"/s of the fleet's "+formatNumber(s.FleetRate)+"/s")
	}
	if s.MaxStreams > 0 {
		parts = append(parts, fmt.Sprintf("%d streams open, of %d at most", s.Streams, s.MaxStreams))
	} else if s.Streams > 0 {
		parts = append(parts, fmt.Sprintf("%d streams open", s.Streams))
	}
	if shed := describeShed(s.Shed); shed != "" {
		parts = append(parts, "shed by priority: "+shed)
	}
	if n := s.Rolling.Of(stream.Stale); n > 0 {
		parts = append(parts, fmt.Sprintf("%d stale answers", n))
	}
	if n := s.Total.Of(stream.WouldRefuse); n > 0 && s.State == breaker.ForcedClosed {
		parts = append(parts, fmt.Sprintf("would have refused %d, of which %d failed", n, s.Total.Of(stream.WouldRefuseError)))
	}
	for _, o := range s.Overrides {
		if o.Note == s.Condition.Why {
			o.Note = "" // once is enough
		}
		text := "override"
		if o.Host != "" {
			text += " on " + o.Host
		}
		parts = append(parts, text+" "+describeOverride(o, s.Time))
	}
	return strings.Join(parts, "; ")
}

func describeShed(shed health.Priorities) string {
	var parts []string
	for p := stream.PriorityLow; p <= stream.PriorityCritical; p++ {
		if n := shed[p.Index()]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", p))
		}
	}
	return strings.Join(parts, ", ")
}

// describeOverride gives text such as `mode=forced_open for 9m30s (failover)`. The time is in Unix milliseconds.
func describeOverride(o feed.Override, now int64) string {
	text := formatSettings(o.Settings) + " until lifted"
	if o.Expires != 0 {
		text = formatSettings(o.Settings) + " for " + formatSpan(o.Expires-now)
	}
	if o.Note != "" {
		text += " (" + o.Note + ")"
	}
	return text
}

func formatSettings(settings map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, key+"="+settings[key])
	}
	return strings.Join(pairs, " ")
}

// formatSpan gives milliseconds to the nearest second, as in 45s, 10m or 1h5m20s.
func formatSpan(ms int64) string {
	text := (time.Duration(max(ms, 0)) * time.Millisecond).Round(time.Second).String()
	return strings.Replace(strings.Replace(text, "m0s", "m", 1), "h0m", "h", 1)
}

func formatLatency(seconds float64) string {
	switch {
	case seconds == 0:
		return "-"
	case seconds < 1e-3:
		return formatNumber(seconds*1e6) + "µs"
	case seconds < 1:
		return formatNumber(seconds*1e3) + "ms"
	default:
		return formatNumber(seconds) + "s"
	}
}

// formatNumber keeps two significant digits of a small number, so that it never looks like zero.
func formatNumber(n float64) string {
	if n >= 9.95 {
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func writeTable(out io.Writer, rows [][]string) error {
	var aligned, trimmed bytes.Buffer
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = printable(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a buffer cannot fail
	for line := range bytes.Lines(aligned.Bytes()) {
		trimmed.Write(bytes.TrimRight(line, " \n"))
		trimmed.WriteByte('\n')
	}
	_, err := trimmed.WriteTo(out)
	return err
}
