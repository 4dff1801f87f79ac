// Command snowflake-emulator serves a stand-in for Snowflake's Snowpipe
// Streaming and SQL APIs. See docs/emulator.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"spillway/internal/emulator"
)

const shutdownGrace = 5 * time.Second

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// run returns the exit code: 2 for a wrong command line, 1 for any other failure.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var (
		opts    emulator.Options
		address string
		keys    string
		flipped bool
	)
	failureCode := 2
	cmd := &cobra.Command{
		Use:           "snowflake-emulator --token TOKEN",
		Short:         "Serve a stand-in for Snowflake's Snowpipe Streaming and SQL APIs, and print its URL",
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(*cobra.Command, []string) error {
			if opts.Token == "" {
				return errors.New("--token is missing: choose any text, and give it to clients as their access token")
			}
			if flipped {
				opts.Quirks = emulator.FlippedQuirks()
			}
			failureCode = 1
			return serve(ctx, address, keys, opts, stdout, stderr)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&address, "listen", "127.0.0.1:0", "address to listen on; port 0 picks a free one")
	flags.StringVar(&keys, "tls", "", "serve HTTPS with the certificate and key in this PEM `file`")
	flags.StringVar(&opts.Token, "token", "", "the access token to accept (required)")
	flags.StringVar(&opts.DB, "db", "", "SQLite file for tables and channels (default: a temporary file)")
	flags.DurationVar(&opts.CommitDelay, "commit-delay", 200*time.Millisecond, "time between acknowledging rows and committing them")
	flags.BoolVar(&opts.Discard, "discard", false, "keep columns and offset tokens but do not read rows, for benchmarks")
	flags.BoolVar(&opts.DefaultWarehouse, "default-warehouse", false, "run queries that name no warehouse")
	flags.BoolVar(&flipped, "flip-quirks", false, "take the other side wherever Snowflake's behaviour is unknown")
	cmd.SetArgs(args)
	cmd.SetOut(stdout)
	if err := cmd.Execute(); err != nil {
		fmt.Fprintln(stderr, "snowflake-emulator:", err)
		return failureCode
	}
	return 0
}

func serve(ctx context.Context, address, keys string, opts emulator.Options, stdout, stderr io.Writer) error {
	// Listening comes first, so that a second start does not touch the first one's file.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another --listen address", err)
	}
	e, err := emulator.New(opts)
	if err != nil {
		return errors.Join(fmt.Errorf("%w; check --db", err), listener.Close())
	}
	server := &http.Server{Handler: e, ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 1)
	if keys == "" {
		go func() { failed <- server.Serve(listener) }()
		fmt.Fprintf(stdout, "http://%s\n", listener.Addr())
	} else {
		go func() { failed <- server.ServeTLS(listener, keys, keys) }()
		fmt.Fprintf(stdout, "https://%s\n", listener.Addr())
	}

	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	err = errors.Join(err, e.Close())
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		err = errors.Join(err, server.Close())
	}
	for _, violation := range e.Violations() {
		fmt.Fprintln(stderr, "a client broke the protocol:", violation)
	}
	return err
}
