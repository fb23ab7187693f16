package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/setting"
	"github.com/seawall-go/seawall/internal/suggest"
)

const (
	bodyTimeout = 10 * time.Second
	// storeTimeout is long enough for a NATS cluster to elect a leader.
	storeTimeout = 25 * time.Second
)

// An overridesAPI answers the requests that [Controls] have admitted.
type overridesAPI struct {
	source feed.Source
	store  OverrideStore
	fleet  bool // the store is a fleet's
	log    *slog.Logger
}

func (a *overridesAPI) serve(w http.ResponseWriter, r *http.Request, name string) {
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	var result any
	var err error
	switch {
	case name == "" && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		result, err = a.list(ctx)
		reply(w, result, err)
		return
	case name != "" && r.Method == http.MethodPut:
		result, err = a.put(ctx, w, r, name)
	case name != "" && r.Method == http.MethodDelete:
		result, err = a.lift(ctx, r, name)
	default:
		if w.Header().Set("Allow", "PUT, DELETE"); name == "" {
			w.Header().Set("Allow", "GET, HEAD")
		}
		err = refuse(http.StatusMethodNotAllowed, "the controls are GET overrides, PUT overrides/NAME and DELETE overrides/NAME")
	}
	if o, changed := result.(feed.Override); changed && err == nil {
		a.log.Info("controls used", "method", r.Method, "command", name, "settings", o.Settings, "note", o.Note, "from", r.RemoteAddr)
	}
	reply(w, result, err)
}

func (a *overridesAPI) list(ctx context.Context) ([]feed.Override, error) {
	overrides, err := a.store.Overrides(ctx)
	records, names := make([]feed.Override, len(overrides)), a.names()
	for i, o := range overrides {
		records[i] = feed.OverrideOf(o)
		records[i].Unmatched = !hasName(names, o.Command)
	}
	return records, err
}

func (a *overridesAPI) put(ctx context.Context, w http.ResponseWriter, r *http.Request, name string) (any, error) {
	o := seawall.Override{Command: name, Set: time.Now(), Fleet: a.fleet}
	query, err := readQuery(r, "for", "note", "replace", "anyway")
	if err != nil {
		return nil, err
	}
	if o.Note = query.Get("note"); query.Has("for") {
		d, err := setting.ParseLifetime(query.Get("for"))
		if err != nil {
			return nil, refuse(http.StatusBadRequest, "for: %v", err)
		}
		o.Expires = o.Set.Add(d)
	}
	anyway, err1 := strconv.ParseBool(cmp.Or(query.Get("anyway"), "false"))
	replace, err2 := strconv.ParseBool(cmp.Or(query.Get("replace"), "false"))
	if err1 != nil || err2 != nil {
		return nil, refuse(http.StatusBadRequest, "anyway and replace must be true or false")
	}
	if o.Config, err = readOverrideBody(w, r); err != nil {
		return nil, err
	}
	if err := o.Validate(); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	names := a.names()
	if !anyway {
		if err := a.checkObeyed(ctx, name, names); err != nil {
			return nil, err
		}
	}
	err = a.store.Update(ctx, name, func(all seawall.Overrides) seawall.Overrides {
		if replace {
			all = nil
		}
		return all.With(o)
	})
	record := feed.OverrideOf(o)
	record.Unmatched = !hasName(names, name)
	return record, err
}

// checkObeyed refuses an override that nothing would obey.
func (a *overridesAPI) checkObeyed(ctx context.Context, name string, names []string) error {
	const advice = " To set it for one that may come later, add anyway=true."
	if !hasName(names, name) {
		if _, err := a.store.Overrides(ctx); err != nil { // a fleet that cannot reach NATS knows no names
			return fmt.Errorf("the overrides of %.60q have not changed: %w", name, err)
		}
		return unknownName("no command is named", name, names, advice)
	}
	lister, ok := a.source.(feed.HostLister)
	if !ok {
		return nil
	}
	hystrix := map[string]bool{}
	for _, t := range feed.Sample(a.source).Targets {
		hystrix[t.Name] = t.Kind == "hystrix" || t.Kind == "turbine"
	}
	if slices.ContainsFunc(lister.Hosts("", name), func(h feed.Host) bool { return !hystrix[h.Host] }) {
		return nil
	}
	return refuse(http.StatusConflict, "only Hystrix hosts have %.60q, and only a Seawall instance obeys overrides.%s", name, advice)
}

// lift returns the settings that it lifted, or nil if there were none.
func (a *overridesAPI) lift(ctx context.Context, r *http.Request, name string) (any, error) {
	query, err := readQuery(r, "setting")
	if err != nil {
		return nil, err
	}
	keys := query["setting"]
	for _, key := range keys {
		if !slices.ContainsFunc(setting.Fields[seawall.Config](), func(f setting.Field[seawall.Config]) bool { return f.Key == key }) {
			return nil, refuse(http.StatusBadRequest, "there is no setting %.60q", key)
		}
	}
	var lifted seawall.Override
	err = a.store.Update(ctx, name, func(all seawall.Overrides) (kept seawall.Overrides) {
		kept, lifted = all.Lift(keys...)
		return kept
	})
	if err != nil || lifted.Command != "" {
		return feed.OverrideOf(lifted), err
	}
	return nil, a.whyNothingLifted(ctx, name, keys)
}

// whyNothingLifted is nil unless the operator probably meant something else.
func (a *overridesAPI) whyNothingLifted(ctx context.Context, name string, keys []string) error {
	overrides, err := a.store.Overrides(ctx)
	if err != nil {
		return err
	}
	known := a.names()
	for _, o := range overrides {
		if _, meant := (seawall.Overrides{o}).Lift(keys...); meant.Command == name && o.Fleet {
			return refuse(http.StatusConflict, "the override of %.60q is the whole fleet's: lift it there, or set a local one over it", name)
		}
		known = append(known, o.Command)
	}
	if !slices.Contains(known, name) {
		return unknownName("no command or override is named", name, known, "")
	}
	return nil
}

// names lists the source's commands, in order.
func (a *overridesAPI) names() (names []string) {
	if eng, ok := a.source.(*seawall.Engine); ok {
		for _, c := range eng.Commands() {
			names = append(names, c.Name())
		}
		return names
	}
	commands := feed.Sample(a.source).Commands
	for i := range commands {
		names = append(names, commands[i].Name)
	}
	return names
}

func hasName(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// unknownName refuses a name that matches nothing, or an operator would believe that a circuit is open.
func unknownName(what, name string, known []string, advice string) *refusal {
	meant := suggest.Nearest(name, known)
	if meant != "" {
		advice = " Did you mean " + strconv.Quote(meant) + "?" + advice
	}
	r := refuse(http.StatusNotFound, "%s %.60q.%s", what, name, advice)
	r.Suggestion = meant
	return r
}

// readQuery refuses what it does not know, or a misspelled "for" would set an override for ever.
func readQuery(r *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the query is not percent-encoded")
	}
	for key := range query {
		if !slices.Contains(known, key) {
			return nil, refuse(http.StatusBadRequest, "the query can have only %s", strings.Join(known, ", "))
		}
	}
	return query, nil
}

func readOverrideBody(w http.ResponseWriter, r *http.Request) (cfg seawall.Config, _ error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // a writer without deadlines still works
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit.OverrideBytes))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return cfg, refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", limit.OverrideBytes)
	} else if err != nil {
		return cfg, refuse(http.StatusBadRequest, "the body did not arrive whole")
	}
	_ = control.SetReadDeadline(time.Time{})
	if len(body) > 0 {
		if cfg, err = config.ParseCommand(body); err != nil {
			return cfg, refuse(http.StatusBadRequest, "%v", err)
		}
	}
	if len(feed.OverrideOf(seawall.Override{Config: cfg}).Settings) == 0 {
		return cfg, refuse(http.StatusBadRequest, `the body must have a setting, such as "mode: forced_open"; DELETE lifts an override`)
	}
	return cfg, nil
}
