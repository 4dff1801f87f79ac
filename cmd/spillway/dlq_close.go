package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"spillway/internal/app"
	"spillway/internal/deadletter"
	"spillway/internal/deadletter/ledger"
)

// closeFlags are what discard and purge have in common.
type closeFlags struct {
	letterQuery
	consent
	reason string
}

func (f *closeFlags) register(command *cobra.Command, state ledger.State) {
	command.Flags().StringVar(&f.reason, "reason", "", "why, for the ledger, which keeps it for ever")
	f.queueFlags(command, true)
	f.filterFlags(command, state)
	f.flags(command)
}

// closeLetters shows the plan, asks, and acts. Done is the past tense of the verb.
func (c *cli) closeLetters(l *app.Letters, f *closeFlags, choice app.Choice, question, done string, act func() error) error {
	selected, closed := choice.Letters.Len(), 0
	showCauses(&choice.Causes)
	f.noteLeftAlone(l)
	if selected == 0 {
		f.noteEmpty(l)
	} else {
		ok, err := f.given(question)
		if ok {
			closed, err = selected, act()
		}
		if err != nil {
			return err
		}
	}
	if c.json {
		return printJSON(map[string]int{"selected": selected, done: closed})
	}
	_, err := fmt.Printf("Selected %s: %d %s.\n", plural(selected, "letter"), closed, done)
	return err
}

func (c *cli) discardCommand() *cobra.Command {
	var f closeFlags
	command := c.jsonFlag(&cobra.Command{Use: "discard --reason TEXT", Short: "Close dead letters without loading them, keeping their bytes", Args: cobra.NoArgs})
	command.RunE = c.withLetters(&f.letterQuery, f.access, func(ctx context.Context, l *app.Letters) error {
		choice, err := l.PlanClosing(ctx, f.filter, true)
		if err != nil {
			return err
		}
		return c.closeLetters(l, &f, choice, "Discard them?", "discarded", func() error { return l.Discard(ctx, choice, f.reason) })
	})
	command.PreRunE = func(*cobra.Command, []string) error {
		if strings.TrimSpace(f.reason) == "" {
			return usagef("--reason is required: the ledger records why letters were discarded")
		}
		return nil
	}
	f.register(command, ledger.StateOpen)
	return command
}

func (c *cli) purgeCommand() *cobra.Command {
	var f closeFlags
	command := c.jsonFlag(&cobra.Command{
		Use:   "purge",
		Short: "Erase dead letters' bytes from the table and the parking lot",
		Long: "Erase the selected letters, as for a deletion request. Closed letters keep their bytes too,\n" +
			"so it takes all states unless told otherwise. Kafka cannot erase single records: it says\n" +
			"when a topic's copies expire.",
		Args: cobra.NoArgs,
	})
	command.RunE = c.withLetters(&f.letterQuery, f.access, func(ctx context.Context, l *app.Letters) error {
		choice, err := l.PlanClosing(ctx, f.filter, false)
		if err != nil {
			return err
		}
		if choice.InTopic > 0 {
			expiry := "It has no retention, so they never expire: set retention.ms on it, or use kafka-delete-records.sh."
			if retention := l.Queue.Retention(ctx); retention > 0 {
				expiry = fmt.Sprintf("They expire with its retention, the last after %s.", choice.Newest.Add(retention).Format(time.RFC3339))
			}
			note("Copies of %s stay in %s, though Spillway will no longer show them. %s", plural(choice.InTopic, "letter"), l.Queue, expiry)
		}
		l.NoteElsewhere(ctx)
		c.noteEarlierRoutes(command, l, &f.letterQuery, func(flags string) string { return "purge again with `" + flags + "`." })
		return c.closeLetters(l, &f, choice, "Erase them for good?", "purged", func() error {
			notErased, err := l.Purge(ctx, choice, f.reason)
			if notErased > 0 {
				note("%s cannot be erased from %s yet, though Spillway will no longer show them: each is alike to a row that was not selected, "+
					"and no statement can tell the two apart. They are erased when those are purged too.", plural(notErased, "letter"), l.Queue)
			}
			return err
		})
	})
	f.register(command, deadletter.AllStates)
	return command
}
