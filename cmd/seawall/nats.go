package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/fleet/natsfleet"
)

var errNoNATS = errors.New("the --nats-* flags need --nats URL")

// natsServer is the flags that say how to reach NATS.
type natsServer struct{ url, creds, nkey, ca, cert, key string }

func (s *natsServer) add(cmd *cobra.Command, purpose string) {
	flags := cmd.Flags()
	flags.StringVar(&s.url, "nats", "", purpose+" the NATS server at this `URL`, such as nats://host:4222; it may hold a token, or a user and password")
	flags.StringVar(&s.creds, "nats-creds", "", "NATS credentials `FILE`")
	flags.StringVar(&s.nkey, "nats-nkey", "", "NATS nkey seed `FILE`")
	flags.StringVar(&s.ca, "nats-ca", "", "`FILE` of the authorities that may sign the NATS server's certificate")
	flags.StringVar(&s.cert, "nats-cert", "", "client certificate `FILE` for NATS")
	flags.StringVar(&s.key, "nats-key", "", "`FILE` with that certificate's private key")
}

// options checks the flags. It does not wait for a connection to find that a file is missing or wrong.
func (s *natsServer) options() (options []nats.Option, _ error) {
	switch {
	case s.url == "" && *s != (natsServer{}):
		return nil, errNoNATS
	case (s.cert == "") != (s.key == ""):
		return nil, errors.New("--nats-cert and --nats-key go together")
	}
	for flag, path := range map[string]string{"creds": s.creds, "nkey": s.nkey, "ca": s.ca, "cert": s.cert, "key": s.key} {
		if _, err := os.Stat(path); path != "" && err != nil {
			return nil, fmt.Errorf("--nats-%s: %w", flag, err)
		}
	}
	if s.creds != "" {
		if _, err := nats.NkeyOptionFromSeed(s.creds); err != nil { // UserCredentials would not find out until it connects
			return nil, fmt.Errorf("--nats-creds: %w", err)
		}
		options = append(options, nats.UserCredentials(s.creds))
	}
	if s.nkey != "" {
		option, err := nats.NkeyOptionFromSeed(s.nkey)
		if err != nil {
			return nil, fmt.Errorf("--nats-nkey: %w", err)
		}
		options = append(options, option)
	}
	if s.ca != "" {
		options = append(options, nats.RootCAs(s.ca))
	}
	if s.cert != "" {
		options = append(options, nats.ClientCert(s.cert, s.key))
	}
	return options, nil
}

// connect returns nil without --nats.
func (s *natsServer) connect(log *slog.Logger, more ...nats.Option) (*nats.Conn, error) {
	options, err := s.options()
	if err != nil || s.url == "" {
		return nil, err
	}
	conn, err := natsfleet.Connect(s.url, log, append(options, more...)...)
	if err != nil {
		return nil, fmt.Errorf("--nats: %w", err)
	}
	return conn, nil
}

// natsFlags make an engine a member of a fleet.
type natsFlags struct {
	server natsServer
	member natsfleet.Options
}

func (f *natsFlags) add(cmd *cobra.Command) {
	f.server.add(cmd, "report to a fleet, and obey its settings, through")
	cmd.Flags().StringVar(&f.member.Cluster, "nats-cluster", "", "`NAME` of this instance's cluster in the fleet (default \"default\")")
	cmd.Flags().StringVar(&f.member.Host, "nats-host", "", "`NAME` of this instance in the fleet (default HOSTNAME/PID)")
}

// join does nothing without --nats. It stays joined past the end of ctx, until stop, so that the last report
// has the calls that end during shutdown.
func (f *natsFlags) join(ctx context.Context, eng *seawall.Engine) (stop func(), err error) {
	if f.server.url == "" && f.member != (natsfleet.Options{}) {
		return nil, errNoNATS
	}
	if ctx.Err() != nil {
		return func() {}, nil
	}
	conn, err := f.server.connect(eng.Logger())
	if conn == nil {
		return func() {}, err
	}
	member, err := natsfleet.Join(conn, eng, &f.member)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("--nats: %w", err)
	}
	return func() {
		member.Close()
		conn.Close()
	}, nil
}
