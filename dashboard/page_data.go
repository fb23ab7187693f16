package dashboard

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// fewCommands is how many commands are all sent in full, unasked.
	fewCommands = 48
	// recordBytes is about what a command takes in a report, for the backlog's accounts.
	recordBytes = 3 << 10
)

// pageData serves page.json, which is private to the page. It has an overview with a short row for each
// command, and the whole records of only those commands that are on the screen:
//
//	page.json?show=ID.ID&open=NAME&incident=ID&incidents=all
//
// The page asks once a second. It holds no connection open, since a browser allows only six for each server.
func pageData(source feed.Source, h *history, controls *pageControls) http.Handler {
	e := newEndpoint(source, func(cluster string, r *feed.Report, _ *pageFrame) *pageFrame {
		return newPageFrame(source, h, controls, cluster, r)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-source.Done(): // its figures no longer change, and must not look live
			http.Error(w, "seawall: the source has closed", http.StatusServiceUnavailable)
			return
		default:
		}
		query := r.URL.Query()
		ids := strings.SplitN(query.Get("show"), ".", limit.PageCommands+1)
		q := pageQuery{ids[:min(len(ids), limit.PageCommands)], query.Get("open"), query.Get("incident"), query.Has("incidents")}
		e.serveJSON(w, r, func(f *pageFrame) ([][]byte, int) {
			return f.document(q), len(f.overview) + recordBytes*len(f.report.Commands)
		})
	})
}

// A pageQuery is what a page has on its screen.
type pageQuery struct {
	show           []string // the IDs of commands
	open, incident string
	allIncidents   bool
}

// A pageFrame encodes each command when it is first asked for, and shares that among pages.
type pageFrame struct {
	source   feed.Source
	history  *history
	cluster  string
	report   *feed.Report
	step     int64
	overview []byte
	always   []int            // the commands that every page gets, as indexes into the report
	byID     map[string][]int // two names rarely have the same id, and then both are sent

	mu      sync.Mutex
	records map[int][]byte
	hosts   map[int][]byte
}

func newPageFrame(source feed.Source, h *history, controls *pageControls, cluster string, r *feed.Report) *pageFrame {
	f := &pageFrame{
		source: source, history: h, cluster: cluster, report: r, step: h.newest(),
		byID: make(map[string][]int, len(r.Commands)), records: map[int][]byte{}, hosts: map[int][]byte{},
	}
	o := overviewOf(r)
	_, o.Fleet = source.(feed.Fleet)
	o.Controls, o.History = controls, historySpan{historyStep.Milliseconds(), historyLength.Milliseconds(), h.began, f.step}
	for i, row := range o.Rows {
		f.byID[row.ID] = append(f.byID[row.ID], i)
		if len(o.Rows) <= fewCommands || slices.Contains(o.Worst, row.Name) {
			f.always = append(f.always, i)
		}
	}
	f.overview = marshal(o)
	return f
}

func (f *pageFrame) document(q pageQuery) [][]byte {
	incidents := marshal(incidentsFor(f.report.Incidents, q))
	f.mu.Lock()
	defer f.mu.Unlock()
	shown, hosts := slices.Clone(f.always), []byte("null")
	for _, id := range q.show {
		shown = append(shown, f.byID[id]...)
	}
	if i, ok := indexOf(f.report, q.open); ok {
		shown, hosts = append(shown, i), f.encodeHosts(i)
	}
	slices.Sort(shown)

	parts := [][]byte{[]byte(`{"overview":`), f.overview, []byte(`,"hosts":`), hosts, []byte(`,"incidents":`), incidents, []byte(`,"records":[`)}
	comma := []byte(",")
	for n, i := range slices.Compact(shown) {
		if n > 0 {
			parts = append(parts, comma)
		}
		parts = append(parts, f.encodeRecord(i))
	}
	return append(parts, []byte("]}\n"))
}

func (f *pageFrame) encodeRecord(i int) []byte {
	if f.records[i] == nil {
		c, details := &f.report.Commands[i], f.report.Details
		record := struct {
			Command *feed.Command   `json:"command"`
			Detail  *feed.Detail    `json:"detail,omitempty"`
			Points  json.RawMessage `json:"points"`
		}{Command: c, Points: appendPoints(nil, f.history.between(seriesKey{f.cluster, c.Name}, 0, f.step), true)}
		if at, ok := slices.BinarySearchFunc(details, c.Name, func(d feed.Detail, name string) int { return cmp.Compare(d.Name, name) }); ok {
			record.Detail = &details[at]
		}
		f.records[i] = marshal(record)
	}
	return f.records[i]
}

func (f *pageFrame) encodeHosts(i int) []byte {
	if f.hosts[i] == nil {
		var hosts []feed.Host
		if fleet, ok := f.source.(feed.HostLister); ok {
			hosts = fleet.Hosts(f.cluster, f.report.Commands[i].Name)
		}
		f.hosts[i] = marshal(hosts)
	}
	return f.hosts[i]
}

// indexOf finds a command in a report.
func indexOf(r *feed.Report, name string) (int, bool) {
	return sort.Find(len(r.Commands), func(i int) int { return cmp.Compare(name, r.Commands[i].Name) })
}

// marshal gives null for a value with a number that JSON cannot hold.
func marshal(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		return []byte("null")
	}
	return text
}
