package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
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
	set(ctx context.Context, c change) (feed.Override, error)
	// lift ends the settings with these keys, or with none all, and returns them. That is zero if there were none.
	lift(ctx context.Context, command string, keys []string) (feed.Override, error)
	// doubt says why a name may be misspelled, or returns "".
	doubt(ctx context.Context, command string) string
}

// A change sets some of a command's settings.
type change struct {
	command, note   string
	settings        []byte        // JSON, which is YAML
	lifetime        time.Duration // 0 means until they are lifted
	replace, anyway bool
}

// destinationFlags choose between an admin address and NATS.
type destinationFlags struct {
	admin, tokenFile string
	nats             natsServer
}

func (f *destinationFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.admin, "admin", "", "admin `ADDR` of a proxy, a fleet or the demo, or the dashboard's URL (default "+defaultAdmin+")")
	cmd.Flags().StringVar(&f.tokenFile, "admin-token-file", "", "`FILE` with that address's token")
	f.nats.add(cmd, "in place of --admin, use")
}

func (f *destinationFlags) use(cmd *cobra.Command, action func(context.Context, destination) error) error {
	switch {
	case f.admin == "" || f.nats.url == "":
	case fromEnvironment(cmd, "admin") == fromEnvironment(cmd, "nats"):
		return errors.New("--admin is for one address and --nats for a whole fleet: give one, which wins over SEAWALL_ADMIN and SEAWALL_NATS")
	case fromEnvironment(cmd, "nats"):
		f.nats = natsServer{}
	}
	conn, err := f.nats.connect(slog.New(slog.DiscardHandler), nats.RetryOnFailedConnect(false))
	if err != nil {
		return err
	}
	if conn != nil {
		defer conn.Close()
		store := natsfleet.NewStore(conn)
		defer store.Close()
		return action(cmd.Context(), &natsDestination{conn, store})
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
	err = action(cmd.Context(), httpDestination{client})
	if refused, ok := errors.AsType[*adminError](err); ok {
		refused.Text = strings.NewReplacer(`send it as "Authorization: Bearer TOKEN"`, "give its file with --admin-token-file", "anyway=true", "--anyway").Replace(refused.Text)
	}
	return err
}

type httpDestination struct{ *adminClient }

func (d httpDestination) list(ctx context.Context) (overrides []feed.Override, err error) {
	err = d.do(ctx, http.MethodGet, "/overrides", nil, "", &overrides)
	return overrides, err
}

func (d httpDestination) set(ctx context.Context, c change) (o feed.Override, err error) {
	query := url.Values{"note": {c.note}, "anyway": {fmt.Sprint(c.anyway)}}
	if c.lifetime > 0 {
		query.Set("for", c.lifetime.String())
	}
	if c.replace {
		query.Set("replace", "true")
	}
	err = d.do(ctx, http.MethodPut, "/overrides/"+url.PathEscape(c.command), query, string(c.settings), &o)
	return o, err
}

func (d httpDestination) lift(ctx context.Context, command string, keys []string) (o feed.Override, err error) {
	err = d.do(ctx, http.MethodDelete, "/overrides/"+url.PathEscape(command), url.Values{"setting": keys}, "", &o)
	return o, err
}

// doubt has nothing to add, since the address itself refuses a name that it does not know.
func (httpDestination) doubt(context.Context, string) string { return "" }

type natsDestination struct {
	conn  *nats.Conn
	store *natsfleet.Store
}

func (d *natsDestination) list(ctx context.Context) ([]feed.Override, error) {
	overrides, err := d.store.Overrides(ctx)
	records := make([]feed.Override, len(overrides))
	for i, o := range overrides {
		records[i] = feed.OverrideOf(o)
	}
	return records, err
}

func (d *natsDestination) set(ctx context.Context, c change) (_ feed.Override, err error) {
	o := seawall.Override{Command: c.command, Note: c.note, Set: time.Now(), Fleet: true}
	if c.lifetime > 0 {
		o.Expires = o.Set.Add(c.lifetime)
	}
	if o.Config, err = config.ParseCommand(c.settings); err != nil {
		return feed.Override{}, err
	}
	return feed.OverrideOf(o), d.store.Update(ctx, c.command, func(all seawall.Overrides) seawall.Overrides {
		if c.replace {
			all = nil
		}
		return all.With(o)
	})
}

func (d *natsDestination) lift(ctx context.Context, command string, keys []string) (feed.Override, error) {
	var lifted seawall.Override
	err := d.store.Update(ctx, command, func(all seawall.Overrides) (kept seawall.Overrides) {
		kept, lifted = all.Lift(keys...)
		return kept
	})
	return feed.OverrideOf(lifted), err
}

// doubt listens for a round of the instances' reports. That comes after the change, which must not wait.
func (d *natsDestination) doubt(ctx context.Context, command string) string {
	const round, poll = 2500 * time.Millisecond, 50 * time.Millisecond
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
