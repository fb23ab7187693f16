package dashboard

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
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
		result, err = a.lift(ctx, name)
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
	o := seawall.Override{Command: name, Set: time.Now()}
	anyway, err := readOverrideQuery(r.URL.RawQuery, &o)
	if err != nil {
		return nil, err
	}
	if o.Config, err = readOverrideBody(w, r); err != nil {
		return nil, err
	}
	names := a.names()
	if !anyway && !hasName(names, name) {
		return nil, question("no command is named", name, names, " To set it for one that may come later, add anyway=true.")
	}
	err = a.store.Update(ctx, name, func(stored *seawall.Override) error {
		o.Fleet = stored.Fleet
		*stored = o
		return nil
	})
	record := feed.OverrideOf(o)
	record.Unmatched = !hasName(names, name)
	return record, err
}

// lift returns the override that it lifted, or nil if the command had none.
func (a *overridesAPI) lift(ctx context.Context, name string) (any, error) {
	var lifted feed.Override
	err := a.store.Update(ctx, name, func(stored *seawall.Override) error {
		lifted = feed.OverrideOf(*stored)
		stored.Config = seawall.Config{}
		return nil
	})
	if err != nil || lifted.Set != 0 {
		return lifted, err
	}
	overrides, err := a.store.Overrides(ctx)
	if err != nil {
		return nil, err
	}
	var overridden []string
	for _, o := range overrides {
		if o.Command == name && o.Fleet {
			return nil, refuse(http.StatusConflict, "the override of %.60q is the whole fleet's: lift it there, or set a local one over it", name)
		}
		overridden = append(overridden, o.Command)
	}
	if names := a.names(); !hasName(names, name) {
		return nil, question("no command or override is named", name, append(overridden, names...), "")
	}
	return nil, nil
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

// question refuses a name that matches nothing, or an operator would believe that a circuit is open.
func question(what, name string, known []string, advice string) *refusal {
	meant := suggest.Nearest(name, known)
	if meant != "" {
		advice = " Did you mean " + strconv.Quote(meant) + "?" + advice
	}
	r := refuse(http.StatusNotFound, "%s %.60q.%s", what, name, advice)
	r.Suggestion = meant
	return r
}

// readOverrideQuery refuses what it does not know, or a misspelled "for" would set an override for ever.
func readOverrideQuery(rawQuery string, o *seawall.Override) (anyway bool, _ error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return false, refuse(http.StatusBadRequest, "the query is not percent-encoded")
	}
	for key := range query {
		switch value := query.Get(key); key {
		case "note":
			o.Note = value
		case "anyway":
			if anyway, err = strconv.ParseBool(value); err != nil {
				return false, refuse(http.StatusBadRequest, "anyway must be true or false")
			}
		case "for":
			d, err := time.ParseDuration(value)
			if err != nil || d <= 0 || d > limit.MaxDuration {
				return false, refuse(http.StatusBadRequest, "for must be a duration with a unit, such as 90s, 10m or 24h, of at most a year")
			}
			o.Expires = o.Set.Add(d)
		default:
			return false, refuse(http.StatusBadRequest, "the query can have only for, note and anyway")
		}
	}
	return anyway, nil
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
