package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/fleet/natsfleet"
	"github.com/seawall-go/seawall/internal/suggest"
)

// A destination is where the CLI reads and changes overrides.
type destination interface {
	list(ctx context.Context) ([]feed.Override, error)
	// update stores what edit makes of a command's override, whose Set is 0 if there is none. With no
	// settings left, it is lifted.
	update(ctx context.Context, command string, edit func(*feed.Override) error) error
	// doubt says why a name may be misspelled, or returns "".
	doubt(ctx context.Context, command string) string
}

// destinationFlags choose between an admin address and NATS.
type destinationFlags struct {
	admin, tokenFile string
	anyway           bool
	nats             natsServer
}

func (f *destinationFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.admin, "admin", "", "admin `ADDR` of a proxy, a fleet or the demo, or the dashboard's URL (default "+defaultAdmin+")")
	cmd.Flags().StringVar(&f.tokenFile, "admin-token-file", "", "`FILE` with that address's token")
	if cmd.Flag("for") != nil {
		cmd.Flags().BoolVar(&f.anyway, "anyway", false, "do not question a name that matches no command")
	}
	f.nats.add(cmd, "in place of --admin, use")
}

func (f *destinationFlags) use(cmd *cobra.Command, action func(context.Context, destination) error) error {
	if f.admin != "" && f.nats.url != "" {
		return errors.New("--admin is for one address and --nats for a whole fleet: give one (SEAWALL_ADMIN and SEAWALL_NATS count too)")
	}
	conn, err := f.nats.connect(slog.New(slog.DiscardHandler), nats.RetryOnFailedConnect(false))
	if err != nil {
		return err
	}
	if conn != nil {
		defer conn.Close()
		store := natsfleet.NewStore(conn)
		defer store.Close()
		return action(cmd.Context(), &natsDestination{conn, store, f.anyway})
	}

	client, err := newAdminClient(cmp.Or(f.admin, defaultAdmin))
	if err != nil {
		return err
	}
	if f.tokenFile != "" {
		if client.token, err = readToken(f.tokenFile); err != nil {
			return err
		}
	}
	err = action(cmd.Context(), &httpDestination{client, f.anyway})
	if refused, ok := errors.AsType[*adminError](err); ok {
		refused.Text = strings.NewReplacer(`send it as "Authorization: Bearer TOKEN"`, "give its file with --admin-token-file", "anyway=true", "--anyway").Replace(refused.Text)
	}
	return err
}

// settingsYAML gives settings as JSON, which is YAML.
func settingsYAML(settings map[string]string) []byte {
	text, _ := json.Marshal(settings) // any strings will do
	return text
}

type httpDestination struct {
	*adminClient
	anyway bool
}

func (d *httpDestination) list(ctx context.Context) (overrides []feed.Override, err error) {
	err = d.do(ctx, http.MethodGet, "/overrides", nil, "", &overrides)
	return overrides, err
}

func (d *httpDestination) update(ctx context.Context, command string, edit func(*feed.Override) error) error {
	var controls struct{ Fleet bool }
	if err := d.do(ctx, http.MethodGet, "/controls.json", nil, "", &controls); err != nil {
		return err
	}
	overrides, err := d.list(ctx)
	if err != nil {
		return err
	}
	o := feed.Override{Command: command}
	if i := slices.IndexFunc(overrides, func(o feed.Override) bool { return o.Command == command && o.Fleet == controls.Fleet }); i >= 0 {
		o = overrides[i]
	}
	if err := edit(&o); err != nil {
		return err
	}

	path := "/overrides/" + url.PathEscape(command)
	if len(o.Settings) == 0 {
		return d.do(ctx, http.MethodDelete, path, nil, "", &o)
	}
	query := url.Values{"note": {o.Note}, "anyway": {fmt.Sprint(d.anyway)}}
	if o.Expires != 0 {
		query.Set("for", fmt.Sprint(o.Expires-o.Set, "ms"))
	}
	return d.do(ctx, http.MethodPut, path, query, string(settingsYAML(o.Settings)), &o)
}

// doubt has nothing to add, since the address itself refuses a name that it does not know.
func (*httpDestination) doubt(context.Context, string) string { return "" }

type natsDestination struct {
	conn   *nats.Conn
	store  *natsfleet.Store
	anyway bool
}

func (d *natsDestination) list(ctx context.Context) ([]feed.Override, error) {
	overrides, err := d.store.Overrides(ctx)
	records := make([]feed.Override, len(overrides))
	for i, o := range overrides {
		records[i] = feed.OverrideOf(o)
	}
	return records, err
}

func (d *natsDestination) update(ctx context.Context, command string, edit func(*feed.Override) error) error {
	return d.store.Update(ctx, command, func(stored *seawall.Override) error {
		o := feed.OverrideOf(*stored)
		err := edit(&o)
		*stored = seawall.Override{Command: command, Note: o.Note, Fleet: true}
		if o.Expires != 0 {
			stored.Expires = time.UnixMilli(o.Expires)
		}
		if err == nil && len(o.Settings) > 0 {
			stored.Config, err = config.ParseCommand(settingsYAML(o.Settings))
		}
		return err
	})
}

// doubt listens for a round of the instances' reports. That comes after the change, which must not wait.
func (d *natsDestination) doubt(ctx context.Context, command string) string {
	const round, poll = 2500 * time.Millisecond, 50 * time.Millisecond
	if d.anyway {
		return ""
	}
	hosts := fleet.New(&fleet.Options{Logger: slog.New(slog.DiscardHandler)})
	defer hosts.Close()
	subscription, err := natsfleet.Subscribe(d.conn, hosts)
	if err != nil {
		return ""
	}
	defer subscription.Close()

	for end := time.Now().Add(round); time.Now().Before(end) && ctx.Err() == nil && len(hosts.Hosts("", command)) == 0; {
		time.Sleep(poll)
	}
	if len(hosts.Hosts("", command)) > 0 {
		return ""
	}
	var names []string
	commands := hosts.Report("").Commands
	for i := range commands {
		names = append(names, commands[i].Name)
	}
	if len(names) == 0 { // there are no instances, or we may not hear them
		return ""
	}
	doubt := fmt.Sprintf("no instance has a command named %q, so the override waits for one.", command)
	if meant := suggest.Nearest(command, names); meant != "" {
		doubt += fmt.Sprintf(" Did you mean %q?", meant)
	}
	return doubt
}
